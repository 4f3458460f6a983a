"""What the clients were told during a run, and what the ledger held after it.

Times are `time.monotonic()` in the clients' one process. Every row has a ref of its own, and every
policy a note of its own, by which the ledger's entries are matched to their requests.
"""

from dataclasses import dataclass, field
from hashlib import sha256

import orjson

from demur.ledger.control.budget import Budget


def digest(document):
    """Bytes that are equal when two JSON documents are. A long run keeps millions of these."""
    return sha256(orjson.dumps(document, option=orjson.OPT_SORT_KEYS)).digest()


@dataclass
class Exchange:
    """One request, sent under one Idempotency-Key as often as it took to get an answer.

    sent      when its first attempt began
    returned  when the answer came
    repeat    the answer to sending it once more after that, if that was done
    """

    request: dict
    answer: dict
    sent: float
    returned: float
    attempts: int
    repeat: dict | None = None

    @property
    def items(self):
        return self.request.get("items", [self.request])

    @property
    def decisions(self):
        return self.answer.get("decisions", [self.answer])


@dataclass
class History:
    """Clients append to these lists from their threads.

    polls      for each poller, a digest of each decision that it saw, in order
    surprises  answers that no fault can excuse, such as a 500
    log, revisions  the ledger at the end
    features   the stored features of each decision, by id
    replays    each decision made again from those and its stored revision, by id
    outcomes   every outcome that an inspector was told is stored
    budget     the stored accounts and their cursors at the end, if there are any
    pruned     the last decision that was pruned; `log` has a copy from before that
    events     what a webhook was sent, repeats and all, if there was one
    """

    predictions: list[Exchange] = field(default_factory=list)
    puts: list[Exchange] = field(default_factory=list)
    polls: list[list[bytes]] = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)
    kills: int = 0
    restarts: int = 0
    log: list[dict] = field(default_factory=list)
    revisions: list[dict] = field(default_factory=list)
    features: dict[int, dict] = field(default_factory=dict)
    replays: dict[int, dict] = field(default_factory=dict)
    outcomes: list[dict] = field(default_factory=list)
    budget: Budget | None = None
    pruned: int = 0
    events: list[dict] | None = None

    @property
    def corrections(self):
        return len({each["id"] for each in self.outcomes if each["replaces"]})

    @property
    def answered(self):
        return sum(len(exchange.decisions) for exchange in self.predictions[:])
