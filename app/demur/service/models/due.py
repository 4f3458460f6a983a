"""When a refit is due: soon while much is held, and rarely while all is well."""

from dataclasses import dataclass

import sqlalchemy as sa

from demur.ledger.control.learning import LearningState, count_corrections, count_truths
from demur.ledger.head import read_gaps, read_head
from demur.ledger.log.outcomes import last_outcome, read_new_classes
from demur.ledger.log.search import Filter, find_ids, ids_after
from demur.model.bundle.kept_rows import NEW_CLASS_ROWS
from demur.service.active import Snapshot
from demur.service.models.building import adds_classes

MUCH_HELD = 0.2
WHILE_SCREENING, WHILE_HOLDING, FEWEST_WHEN_WELL, MOST = 50, 100, 200, 5_000  # New outcomes.
GROWTH = 0.5  # Of the model's rows. Less than that seldom makes it better.
CORRECTIONS = 10
_RECENT_DECISIONS = 500


@dataclass(frozen=True)
class OutcomeCount:
    """The outcomes since the last refit, and how many the next one waits for."""

    new_outcomes: int
    needed: int

    @property
    def is_due(self) -> bool:
        return self.new_outcomes >= self.needed


def measure_progress(
    connection: sa.Connection, snapshot: Snapshot, state: LearningState
) -> OutcomeCount:
    new = range(state.outcome + 1, last_outcome(connection) + 1)
    needed = _needed(connection, snapshot, state)
    count = read_gaps(connection, "outcomes").count(new)
    if 0 < count < needed and (
        count_corrections(connection, new, state.decision) >= CORRECTIONS
        or (
            adds_classes(snapshot.model, snapshot.policy)
            and _has_new_class(connection, snapshot, new)
        )
    ):
        needed = count
    return OutcomeCount(count, needed)


def _needed(connection: sa.Connection, snapshot: Snapshot, state: LearningState) -> int:
    if any(each.screening for each in snapshot.state.settings):
        return WHILE_SCREENING
    end = read_head(connection)
    since = end.gaps.count(range(state.decision + 1, end.last_decision + 1))
    recent = end.gaps.last(ids_after(end, None), min(_RECENT_DECISIONS, max(WHILE_HOLDING, since)))
    held = sum(
        len(find_ids(connection, recent, _RECENT_DECISIONS, Filter(decision=kind)))
        for kind in ("subset", "reject")
    )
    split = snapshot.model.card["split"]
    when_well = min(MOST, max(FEWEST_WHEN_WELL, GROWTH * (split["train"] + split["tune"])))
    if not held:
        return round(when_well)
    return round(
        min(when_well, WHILE_HOLDING * max(1, MUCH_HELD * end.gaps.count(recent) / held) ** 2)
    )


def _has_new_class(connection: sa.Connection, snapshot: Snapshot, new: range) -> bool:
    """Whether one has just become common enough, or has as many parts again since a vain try."""
    totals = read_new_classes(connection)
    wanted = {
        name: parts
        for name, parts in totals.items()
        if parts >= NEW_CLASS_ROWS and name not in snapshot.model.classes
    }
    fresh = count_truths(connection, new) if wanted else {}
    return any(
        (parts - fresh.get(name, 0)) // NEW_CLASS_ROWS < parts // NEW_CLASS_ROWS
        for name, parts in wanted.items()
    )
