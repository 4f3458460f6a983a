"""A worker's access to the review queue."""

import asyncio
from collections import defaultdict
from functools import partial
from typing import Any

from demur.ledger.engine.database import Database
from demur.ledger.log.outcomes import origins_of
from demur.ledger.log.reviews import done_rechecks
from demur.monitoring.agreement import measure_agreement
from demur.service.active import Active
from demur.service.log.rechecks import second_opinion
from demur.service.reviews.claims import ClaimRequest, claim_parts
from demur.service.reviews.queue import QueueWatch, describe_queue
from demur.service.runtime.lease import Lease
from demur.service.runtime.periodic import Periodic
from demur.settings import Settings
from demur.tables.cells import fold

_WATCH_SECONDS = 10.0
_MOST_PAIRS, _MOST_LISTED = 10_000, 50


class Reviews:
    """Its methods block."""

    def __init__(self, settings: Settings, database: Database, active: Active) -> None:
        self._lease, self._database, self._active = Lease(settings.claim_seconds), database, active
        look = partial(asyncio.to_thread, QueueWatch(database).check)
        self.task = Periodic("queue watch", look, _WATCH_SECONDS, waits=True)

    def claim(self, asked: ClaimRequest, author: str | None) -> dict[str, Any]:
        model = self._active.refresh().model
        return claim_parts(self._database, asked, author, model, self._lease)

    def queue(self) -> dict[str, Any]:
        with self._database.read() as connection:
            return describe_queue(connection, self._lease)

    def agreement(self) -> dict[str, Any]:
        """The body of GET /reviews/agreement. Each inspector is set against all the others."""
        with self._database.read() as connection:
            done = done_rechecks(connection, _MOST_PAIRS)
            split = [each for each in done if each.first_class != each.second_class][:_MOST_LISTED]
            origins = origins_of(connection, [each.decision for each in split])
        pairs = [(each.first_class, str(each.second_class)) for each in done]
        own, spelt = defaultdict(list), dict[str, str]()  # Each name as it was last spelt.
        for each, pair in zip(done, pairs, strict=True):
            for name, seen in ((each.first_by, pair), (str(each.second_by), pair[::-1])):
                own[spelt.setdefault(fold(name), name)].append(seen)
        inspectors = [{"by": name, **measure_agreement(own[name])._asdict()} for name in own]
        return {
            "all": measure_agreement(pairs)._asdict() if pairs else None,
            "inspectors": sorted(inspectors, key=lambda each: each["agreement"]),
            "disagreements": [
                {
                    "decision": each.decision,
                    "ref": origins.get(each.decision, [None])[0],
                    "first": {"by": each.first_by, "class": each.first_class},
                    "second": second_opinion(each),
                }
                for each in split
            ],
        }
