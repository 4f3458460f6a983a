"""The active revision, loaded and ready to decide."""

import logging
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

from demur.errors import DamagedModel, InvalidInput
from demur.ledger.control.bundles import read_files
from demur.ledger.control.revisions import read_revision
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.model.bundle.manifest import read_model
from demur.model.model import Model
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import spread_policy
from demur.rules.policy.wording import series
from demur.rules.rule.rule import Rule
from demur.rules.running.controller import steer
from demur.service.carrying import carried_to
from demur.service.steps import StepState

logger = logging.getLogger("demur")


@dataclass(frozen=True)
class Snapshot:
    """All that a decision depends on, besides its row and the log.

    is_stated  whether anybody has stated the policy
    outdated   why the rule may ship no part, if an earlier release solved it
    """

    revision: int
    model: Model
    policy: Policy
    rule: Rule
    is_stated: bool
    outdated: list[str]
    step: int
    state: StepState

    @cached_property
    def steered(self) -> Rule:
        """The rule at this step."""
        return steer(self.rule, self.state.settings)

    @property
    def audit(self) -> float:
        return self.state.audit_share(self.policy.audit)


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
            snapshot, (revision, step) = self.snapshot, self._head()
            if revision != snapshot.revision:
                self.snapshot = load_snapshot(self._database, revision, step, snapshot.model)
            elif step != snapshot.step:  # A rule may move often, so this loads nothing else.
                with self._database.read() as connection:
                    state = StepState.read(connection, step)
                self.snapshot = replace(snapshot, step=step, state=state)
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
    model = load_model(database, revision.model, loaded)
    rule, policy = Rule.from_dict(revision.rule), parse_policy(revision.policy)
    outdated = why_outdated(database, model, policy, rule, revision.rule["format"])
    stated = revision.stated  # If not, every part is held in any case.
    return Snapshot(number, model, policy, rule, stated, outdated if stated else [], step, state)


def why_outdated(
    database: Database, model: Model, policy: Policy, rule: Rule, stored_format: int
) -> list[str]:
    """In words, what is unsafe in a rule that an earlier release solved."""
    reasons = list(_unsafe_labels(rule, policy, model))
    if stored_format < 3:  # Since then, a policy is carried before it is solved.
        carried = carried_to(database, model, policy)
        reasons += [
            f"{new.name} does not count {series(new.gained)}, which the model has gained"
            for old, new in zip(policy.constraints, carried.constraints, strict=True)
            if old.gained != new.gained
        ]
    return reasons


def _unsafe_labels(rule: Rule, policy: Policy, model: Model) -> Iterator[str]:
    """In words, the labels that this rule gives, and that none would be solved to give today."""
    has_gate = policy.novelty and rule.menu.rejects
    if has_gate and model.scorer.coverage and not rule.rejects_uncovered:
        yield "its rule labels parts that no certificate covers, as when a gauge is dead"
    limits = zip(spread_policy(policy, rule.segments).constraints, rule.multipliers, strict=True)
    favours_a_class = any(
        limit.tells_classes_apart and (multiplier > 0 or policy.is_running(limit))
        for limit, multiplier in limits
    )
    if favours_a_class and not (rule.likeliest_only or policy.costs.prices_labels):
        yield "its rule may keep a limit with a label that is not the likeliest"


def load_model(database: Database, model_id: str, loaded: Model | None = None) -> Model:
    """A model from the database's copy of its bundle, unless it is `loaded` already."""
    if loaded is not None and loaded.id == model_id:
        return loaded
    try:
        with database.read() as connection:
            files = read_files(connection, model_id)
        return read_model(files.__getitem__, "The stored model")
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
