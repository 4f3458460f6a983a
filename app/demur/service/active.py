"""The active revision, loaded and ready to decide."""

import logging
import threading
from dataclasses import dataclass
from functools import cache

from demur.arrays import Bools
from demur.deciding.decisions import Decisions, Stamp
from demur.errors import DamagedModel, InvalidInput
from demur.ledger.control.bundles import read_bundle
from demur.ledger.control.revisions import read_revision
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.model.bundle.storage import unpack_bundle
from demur.model.model import Model
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.rule.rule import Rule
from demur.rules.running.controller import steer
from demur.service.carrying import carried_to, uncounted
from demur.service.stated import is_stated
from demur.service.steps import StepState

logger = logging.getLogger("demur")


@dataclass(frozen=True)
class Snapshot:
    """All that a decision depends on, besides its row and the log.

    steered    `rule` at this step
    is_stated  whether anybody has stated the policy
    uncounted  its limits that leave out a class that the model has gained
    """

    revision: int
    step: int
    model: Model
    rule: Rule
    state: StepState
    audit: float
    steered: Rule
    policy: Policy
    is_stated: bool
    uncounted: list[str]

    def stamp(self, decisions: Decisions, audit: Bools) -> Decisions:
        """The decisions as they go into the log, given their audit draw (n,)."""
        stamp = Stamp(self.revision, self.step, self.state.warnings, self.audit)
        return decisions.for_log(stamp, audit)


class Active:
    """Holds the latest snapshot that this process has seen.

    `snapshot` may be behind the database. A commit checks that with an optimistic lock, and a
    reader that needs the present one calls `refresh`.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._loading = threading.Lock()
        self.snapshot = load_snapshot(database, *self._head())

    def refresh(self) -> Snapshot:
        """The snapshot of the revision and step that the line is at now."""
        snapshot = self.snapshot
        if (snapshot.revision, snapshot.step) == self._head():
            return snapshot
        with self._loading:
            snapshot, head = self.snapshot, self._head()
            if (snapshot.revision, snapshot.step) != head:
                self.snapshot = load_snapshot(self._database, *head, snapshot.model)
            return self.snapshot

    def _head(self) -> tuple[int, int]:
        with self._database.read() as connection:
            head = read_head(connection)
        return head.revision, head.step


def load_snapshot(
    database: Database, number: int, step: int, loaded: Model | None = None
) -> Snapshot:
    """Any revision at any step, with its stored rule. A model that is `loaded` is reused."""
    with database.read() as connection:
        revision, state = read_revision(connection, number), StepState.read(connection, step)
        stated = is_stated(connection, revision)
    model = load_model(database, revision.model, loaded)
    rule, audit = Rule.from_dict(revision.rule), state.audit_share(revision.policy["audit"])
    steered, policy = steer(rule, state.settings), parse_policy(revision.policy)
    is_old = revision.rule["format"] < 3  # Since then, a policy is carried before it is solved.
    gaps = uncounted(policy, carried_to(database, model, policy)) if is_old else []
    return Snapshot(number, step, model, rule, state, audit, steered, policy, stated, gaps)


def load_model(database: Database, model_id: str, loaded: Model | None = None) -> Model:
    """A model from the database's copy of its bundle, unless it is `loaded` already."""
    if loaded is not None and loaded.id == model_id:
        return loaded
    try:
        with database.read() as connection:
            content = read_bundle(connection, model_id)
        return unpack_bundle(content)
    except InvalidInput as error:  # It is no fault of the caller's.
        _log_damage(model_id, error.detail)
        raise DamagedModel(
            f"The model {model_id} cannot be loaded. {error.detail} `demur deploy` with an intact "
            "copy mends it."
        ) from error


@cache
def _log_damage(model_id: str, detail: str) -> None:
    """Once, however many requests it fails."""
    logger.error("stored model damaged", extra={"model": model_id, "detail": detail})
