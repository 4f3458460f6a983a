"""The latest decisions and audits of the active model, kept in memory as the monitor needs them.

Each update reads only what is new. Nothing here is state that a restart could lose: two workers
that look at the same log hold the same rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
import sqlalchemy as sa

from demur.arrays import Floats, Ints
from demur.deciding.batch import Batch
from demur.deciding.rule_inputs import RuleInputs
from demur.evaluation.losses import UNKNOWN, truths_of
from demur.ledger.control.alarms import Alarm
from demur.ledger.control.budget import read_answered
from demur.ledger.control.revisions import read_revision
from demur.ledger.control.steps import policies_over
from demur.ledger.gaps import Gaps
from demur.ledger.head import Head, read_gaps
from demur.ledger.log.outcomes import in_chunks, last_outcome
from demur.ledger.log.reading import DecisionRows, read_decisions
from demur.ledger.log.search import EVERYTHING, Filter, find_ids, narrow
from demur.model.model import Model
from demur.model.scoring.scores import Scores
from demur.monitoring.columns import OddCells, find_odd_cells
from demur.monitoring.sequential import Floors
from demur.monitoring.watch import Check, ScoredRows
from demur.rules.rule.rule import Rule
from demur.service.log.segments import segments_of
from demur.service.monitor.revision_limits import held_by_alarm
from demur.tables.schema.context import Context

AUDIT_ROWS, DECISION_ROWS = 10_000, 4_000
_FEWEST_ROWS = 1_000
_MOST_PROBABILITIES = 500_000  # A model of very many classes gets shorter windows.
_ROWS_AT_ONCE = 250
_FEWEST_COLUMN_ROWS, _MOST_CELLS = 200, 50_000


@dataclass(frozen=True)
class ScoreView:
    """The scores that a rule looks at, of a model whose lineage began with `first_revision`.

    The model, or those that it was learned from, decided every row after `origin`. Each row keeps
    the scores of the model that decided it, which had not been trained on it.
    """

    model: Model
    first_revision: int
    origin: int
    inputs: RuleInputs
    gaps: Gaps

    @classmethod
    def of(cls, connection: sa.Connection, model: Model, first_revision: int, rule: Rule) -> Self:
        origin = read_revision(connection, first_revision).after_decision
        return cls(model, first_revision, origin, RuleInputs.of(rule), read_gaps(connection))

    def length(self, wanted: int) -> int:
        return min(wanted, max(_FEWEST_ROWS, _MOST_PROBABILITIES // len(self.model.classes)))

    def place(self, number: int) -> int:
        """How many decisions came between the origin and this one."""
        return self.gaps.count(range(self.origin + 1, number))

    def places(self, numbers: Ints) -> Ints:
        skipped = sum(np.clip(numbers - gap.start, 0, len(gap)) for gap in self.gaps.skipped)
        return numbers - skipped - self.gaps.place(self.origin) - 1

    def number(self, place: int) -> int:
        return self.gaps.at(self.gaps.place(self.origin) + place + 1)

    def ids(self, head: Head) -> range:
        """Of the model's decisions that are in the log."""
        first = max(self.origin, head.last_pruned) + 1
        return range(first, max(first, head.last_decision + 1))

    def resume_places(self, latest: Iterable[Alarm]) -> dict[Check, int]:
        """Where each test starts again, after its alarm was acknowledged."""
        return {
            Check(alarm.kind, alarm.name): self.place(alarm.resume_after + 1)
            for alarm in latest
            if alarm.kind in ("constraint", "signal") and alarm.resume_after is not None
        }

    def table(self, connection: sa.Connection, rows: DecisionRows) -> Floats:
        """The rows' stored scores if their rule had the same inputs, and else new ones."""
        table, model = rows.scores.copy(), self.model
        for number in np.unique(rows.revision).tolist():
            if RuleInputs.of(Rule.from_dict(read_revision(connection, number).rule)) != self.inputs:
                table[rows.revision == number] = np.nan
        for some in in_chunks(rows.id[np.isnan(table[:, -1])].tolist(), _ROWS_AT_ONCE):
            if again := read_decisions(connection, some, "features", "context"):
                segment = segments_of(model.schema.segments, again)
                scores = model.score(encode_logged(model, again), self.inputs.criteria, segment)
                table[rows.id.searchsorted(again.id)] = self.inputs.table(scores)
        return table

    def scores(self, table: Floats) -> Scores:
        has_novelty = self.model.evidence.tune.scores.novelty is not None
        return self.inputs.scores(table, has_novelty=has_novelty)


class _Window(ABC):
    """A table with a row for each of the latest `length` decisions that pass a filter."""

    def __init__(self, view: ScoreView, length: int, wanted: Filter) -> None:
        self._view, self._length, self._wanted = view, length, wanted
        self._stop = 0  # No decision from this id on has been looked for.
        self._found: Ints = np.empty(0, np.int64)
        self._ids, self._table = self._found, np.empty(0)

    @abstractmethod
    def _load(self, connection: sa.Connection, numbers: list[int]) -> tuple[DecisionRows, Floats]:
        """These decisions, and a row of the table for each."""

    def _update(self, connection: sa.Connection, ids: range, stale: Collection[int] = ()) -> range:
        """Move to the last of `ids`, and load the `stale` ones again. Gives the ids covered."""
        if ids.stop < self._stop:
            self._stop, self._found = 0, self._found[:0]
        unseen = range(max(ids.start, self._stop), ids.stop)
        new = np.array(latest_ids(connection, unseen, self._length, self._wanted), np.int64)
        found = np.append(self._found[self._found >= ids.start], new)[-self._length :]
        is_due = np.isin(found, new) | np.isin(found, list(stale))
        rows, table = self._load(connection, found[is_due].tolist())
        # A held retest is no new part. A row may also have been pruned before it was scored.
        is_part = ~rows.retest & ~np.isnan(table[:, -1])
        kept = np.isin(self._ids, found[~is_due])
        numbers = np.append(self._ids[kept], rows.id[is_part])
        order = numbers.argsort()
        table = np.vstack([self._table[kept].reshape(-1, table.shape[1]), table[is_part]])
        self._stop, self._found = ids.stop, found
        self._ids, self._table = numbers[order], table[order]
        return range(found[0], ids.stop) if len(found) == self._length else ids


class DecisionWindow(_Window):
    def __init__(self, view: ScoreView, context: Context | None = None) -> None:
        super().__init__(view, view.length(DECISION_ROWS), Filter(context=context))

    def read(self, connection: sa.Connection, ids: range) -> ScoredRows:
        """The last of `ids`, with no outcomes."""
        view, covered = self._view, self._update(connection, ids)
        places, truths = view.places(self._ids), np.full(len(self._ids), UNKNOWN)
        return ScoredRows(places, truths, view.scores(self._table), view.place(covered.start))

    def _load(self, connection: sa.Connection, numbers: list[int]) -> tuple[DecisionRows, Floats]:
        rows = read_decisions(connection, numbers, "scores", classes=self._view.model.classes)
        return rows, self._view.table(connection, rows)


class ColumnWindow(_Window):
    def __init__(self, view: ScoreView) -> None:
        length = max(_FEWEST_COLUMN_ROWS, _MOST_CELLS // len(view.model.schema.features))
        super().__init__(view, min(length, DECISION_ROWS), EVERYTHING)

    def read(self, connection: sa.Connection, ids: range) -> OddCells:
        """Which cells of the last of `ids` are odd."""
        view, covered = self._view, self._update(connection, ids)
        return OddCells(self._table > 0, view.places(self._ids), view.place(covered.start))

    def _load(self, connection: sa.Connection, numbers: list[int]) -> tuple[DecisionRows, Floats]:
        model, rows = self._view.model, read_decisions(connection, numbers, "features")
        return rows, find_odd_cells(model, encode_logged(model, rows)).astype(np.float64)


class AuditWindow(_Window):
    """Its table has the true class, the chance, the step if that held every part, and scores."""

    def __init__(self, view: ScoreView, context: Context | None = None) -> None:
        super().__init__(view, view.length(AUDIT_ROWS), Filter(audit=True, context=context))
        self._last_outcome = 0

    def read(self, connection: sa.Connection, ids: range) -> ScoredRows:
        """The last audits among `ids`, answered or not."""
        view, last = self._view, last_outcome(connection)
        stale: Collection[int] = self._ids.tolist()
        if stale and 0 <= last - self._last_outcome <= self._length:  # Else all are read again.
            stale = read_answered(connection, range(self._last_outcome + 1, last + 1))
        covered, self._last_outcome = self._update(connection, ids, stale), last
        (truths, chances, holds), scores = self._table[:, :3].T, view.scores(self._table[:, 3:])
        places, start = view.places(self._ids), view.place(covered.start)
        floors = self._floors(connection, covered, places[holds > 0], holds[holds > 0])
        return ScoredRows(places, truths.astype(np.int64), scores, start, chances, floors)

    def _load(self, connection: sa.Connection, numbers: list[int]) -> tuple[DecisionRows, Floats]:
        classes = self._view.model.classes
        rows = read_decisions(connection, numbers, "scores", "truth", classes=classes)
        columns = (
            truths_of(rows.truth, classes),
            rows.audit_probability,
            rows.step * held_by_alarm(connection, rows),
        )
        return rows, np.column_stack([*columns, self._view.table(connection, rows)])

    def _floors(self, connection: sa.Connection, ids: range, held: Ints, steps: Floats) -> Floors:
        """No part's chance is below its policy's `audit`, and in a hold it has to be 1.

        `held` are the places of the audits in holds. A hold also covers what lies between two
        that have one of the `steps`: retests, and the parts of other contexts.
        """
        policies, place = policies_over(connection, ids), self._view.place
        stated = Floors(
            np.array([*(place(first) for first, _ in policies), place(ids.stop)], np.int64),
            np.array([policy["audit"] for _, policy in policies], np.float64),
        )
        _, firsts, counts = np.unique(steps, return_index=True, return_counts=True)
        starts, stops = held[firsts], held[firsts + counts - 1] + 1
        edges = np.union1d(stated.edges, [starts, stops])
        begun, ended = (each.searchsorted(edges[:-1], side="right") for each in (starts, stops))
        return Floors(edges, np.where(begun > ended, 1.0, stated.at(edges[:-1])))


def latest_ids(connection: sa.Connection, ids: range, limit: int, wanted: Filter) -> Sequence[int]:
    """The last `limit` of `ids` that pass the filter, rising."""
    if wanted == EVERYTHING:
        gaps = read_gaps(connection)
        return gaps.listed(gaps.last(ids, limit))
    return find_ids(connection, ids, limit, wanted, falling=True)[::-1]


def first_awaited(
    connection: sa.Connection, ids: range, since: datetime, context: Context | None = None
) -> int:
    """The first audit at or after `since` that has no outcome, or else the end of `ids`."""
    young = narrow(connection, ids, Filter(since=since))
    found = find_ids(connection, young, 1, Filter(audit=True, answered=False, context=context))
    return found[0] if found else ids.stop


def encode_logged(model: Model, rows: DecisionRows) -> Floats:
    """(n, d) the features of decisions that a model of this schema made."""
    return Batch.encode(model.schema, rows.features).x
