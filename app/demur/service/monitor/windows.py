"""The latest decisions and audits of the active model, kept in memory as the monitor needs them.

Each update reads only what is new. Nothing here is state that a restart could lose: two workers
that look at the same log hold the same rows.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Self

import numpy as np
import orjson
import sqlalchemy as sa

from demur.arrays import Floats, Ints
from demur.deciding.batch import Batch
from demur.deciding.rule_inputs import RuleInputs, packed_size, unpack_rows
from demur.ledger.control.alarms import Alarm
from demur.ledger.control.bundles import read_manifest
from demur.ledger.control.revisions import read_revision
from demur.ledger.gaps import Gaps
from demur.ledger.head import Head, read_gaps
from demur.ledger.log import audits, outcomes
from demur.ledger.log.periods import retests_among
from demur.ledger.log.search import Filter, find_ids
from demur.model.model import Model
from demur.monitoring.columns import OddCells, find_odd_cells
from demur.monitoring.sequential import Drawn
from demur.monitoring.watch import UNKNOWN, Check, Rows
from demur.rules.problem.stand_ins import NEW_CLASS
from demur.rules.rule.rule import Rule
from demur.service.log.chances import ShareHistory
from demur.service.log.segments import logged_segments
from demur.tables.exports.chances import Stretches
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


def resume_places(view: ScoreView, latest: Iterable[Alarm]) -> dict[Check, int]:
    """Where each test starts again, after its alarm was acknowledged."""
    return {
        Check(alarm.kind, alarm.name): view.place(alarm.resume_after + 1)
        for alarm in latest
        if alarm.kind in ("constraint", "signal") and alarm.resume_after is not None
    }


class _ScoreCache:
    """The view's scores for some decisions, each of which is loaded only once."""

    def __init__(self, view: ScoreView) -> None:
        self._view = view
        self._ids: Ints = np.empty(0, np.int64)
        self._table = unpack_rows([], len(view.model.classes))

    def rows(self, connection: sa.Connection, ids: Ints, labels: Ints, start: int) -> Rows:
        """Keeps the scores of these decisions, and forgets the others'."""
        view, wanted = self._view, ids[labels != UNKNOWN]
        kept = np.isin(self._ids, wanted)
        new_ids, new_tables = self._load(connection, np.setdiff1d(wanted, self._ids).tolist())
        merged = np.concatenate([self._ids[kept], np.array(new_ids, np.int64)])
        order = merged.argsort()
        self._ids = merged[order]
        self._table = np.concatenate([self._table[kept], *new_tables])[order]
        has_novelty = view.model.evidence.tune.scores.novelty is not None
        scores = view.inputs.scores(self._table, has_novelty=has_novelty)
        labels = np.where(np.isin(ids, self._ids), labels, UNKNOWN)  # Pruned since they were found.
        return Rows(view.places(ids), labels, scores, view.place(start))

    def _load(
        self, connection: sa.Connection, numbers: list[int]
    ) -> tuple[list[int], list[Floats]]:
        """Stored scores are used if their rule had the same inputs. Other rows are scored again."""
        model, inputs = self._view.model, self._view.inputs

        @cache
        def classes_of(number: int) -> tuple[str, ...]:
            """Those of the revision's stored scores, or none if its rule had other inputs."""
            revision = read_revision(connection, number)
            if RuleInputs.of(Rule.from_dict(revision.rule)) != inputs:
                return ()
            if revision.model == model.id:
                return tuple(model.classes)
            return tuple(read_manifest(connection, revision.model)["classes"])

        stored = {
            row.id: _by_name(row.scores, classes, model.classes)
            for row in audits.read_rows(connection, numbers, "revision", "scores")
            if row.scores and (classes := classes_of(row.revision))
        }
        ids, tables = list(stored), [unpack_rows(list(stored.values()), len(model.classes))]
        rows = audits.read_rows(connection, set(numbers) - stored.keys(), "features")
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            x = encode_logged(model, [row.features for row in some])
            segment = logged_segments(connection, model.schema.segments, [row.id for row in some])
            tables.append(inputs.table(model.score(x, inputs.criteria, segment)))
            ids += [row.id for row in some]
        return ids, tables


def _by_name(packed: bytes, classes: tuple[str, ...], wanted: tuple[str, ...]) -> bytes:
    """A row's scores for the `wanted` classes. One that was learned since had no chance."""
    if classes == wanted:
        return packed
    own = {name: packed[packed_size(at) : packed_size(at + 1)] for at, name in enumerate(classes)}
    zero = bytes(packed_size(1) - packed_size(0))
    return packed[: packed_size(0)] + b"".join(own.get(name, zero) for name in wanted)


class DecisionWindow:
    def __init__(self, view: ScoreView, context: Context | None = None) -> None:
        self._length, self._context = view.length(DECISION_ROWS), context
        self._scored = _ScoreCache(view)

    def read(self, connection: sa.Connection, ids: range) -> Rows:
        """The last of `ids`, with labels that mean nothing. A held retest is no new part."""
        latest = latest_ids(connection, ids, self._length, self._context)
        start = latest[0] if len(latest) == self._length else ids.start
        numbers = np.setdiff1d(latest, retests_among(connection, latest)).astype(np.int64)
        rows = self._scored.rows(connection, numbers, np.zeros_like(numbers), start)
        kept = rows.labels != UNKNOWN
        return Rows(rows.places[kept], rows.labels[kept], rows.scores, rows.start)


class ColumnWindow:
    """Which cells of the latest decisions are odd."""

    def __init__(self, view: ScoreView) -> None:
        self._view = view
        columns = len(view.model.schema.features)
        self._length = min(DECISION_ROWS, max(_FEWEST_COLUMN_ROWS, _MOST_CELLS // columns))
        self._ids: Ints = np.empty(0, np.int64)
        self._cells = np.empty((0, columns), bool)

    def read(self, connection: sa.Connection, ids: range) -> OddCells:
        gaps, model = self._view.gaps, self._view.model
        ids = gaps.last(ids, self._length)
        kept = (self._ids >= ids.start) & (self._ids < ids.stop)
        new = range(int(self._ids[kept].max(initial=ids.start - 1)) + 1, ids.stop)
        listed = gaps.listed(new)
        numbers = set(listed).difference(retests_among(connection, listed))
        rows = list(audits.read_rows(connection, numbers, "features"))
        cells = find_odd_cells(model, encode_logged(model, [row.features for row in rows]))
        self._ids = np.append(self._ids[kept], np.array([row.id for row in rows], np.int64))
        self._cells = np.concatenate([self._cells[kept], cells])
        return OddCells(self._cells, self._view.places(self._ids), self._view.place(ids.start))


class AuditWindow:
    """Audits in id order, up to the first that is still awaited, which `awaited` names.

    Easy parts come back first, so to pass over a late one would flatter the rule.
    """

    def __init__(self, view: ScoreView, context: Context | None = None) -> None:
        self._length, self._context = view.length(AUDIT_ROWS), context
        self._scored = _ScoreCache(view)
        self._index = {name: index for index, name in enumerate(view.model.classes)}
        self._labels: dict[int, int] = {}  # By rising id.
        self._covered = range(0)  # Every audit among these ids is in `_labels`.
        self._last_outcome = 0
        self._rows: Rows | None = None
        self._history = ShareHistory()
        self.awaited: int | None = None
        self._view = view

    @property
    def awaited_place(self) -> int | None:
        return None if self.awaited is None else self._view.place(self.awaited)

    def read(
        self, connection: sa.Connection, ids: range, overdue_before: datetime | None = None
    ) -> Rows:
        """The last audits among `ids`. It is the same object for as long as none has changed.

        Without `overdue_before` it waits for none, and every unanswered audit is UNKNOWN.
        """
        last = outcomes.last_outcome(connection)
        stop = ids.stop
        if overdue_before:
            stop = audits.first_awaited(connection, ids, overdue_before, self._context)
        self.awaited = stop if stop in ids else None
        labels, covered = dict(self._labels), self._covered
        if not 0 <= last - self._last_outcome <= self._length or stop < covered.stop:
            labels, covered = {}, range(0)  # Reading them all again is less work.
        elif labels:
            fresh = range(self._last_outcome + 1, last + 1)
            for outcome in outcomes.list_outcomes(connection, fresh, self._length):
                if outcome.decision in labels:
                    labels[outcome.decision] = self._index.get(outcome.truth, NEW_CLASS)
        new = audits.latest_audits(
            connection, range(max(ids.start, covered.stop), stop), self._length, self._context
        )
        found = outcomes.latest_outcomes(connection, new)
        labels |= {
            each: self._index.get(found[each].truth, NEW_CLASS) if each in found else UNKNOWN
            for each in new
        }
        kept = [number for number in labels if number >= ids.start][-self._length :]
        labels = {number: labels[number] for number in kept}
        start = kept[0] if len(kept) == self._length else ids.start
        rows, numbers, covered = self._rows, np.array(kept, np.int64), range(start, stop)
        if rows is None or labels != self._labels:
            classes = np.array([*labels.values()], np.int64)
            rows = self._scored.rows(connection, numbers, classes, start)
        if kept and (rows is not self._rows or covered != self._covered):
            drawn = self._drawn(connection, numbers, covered)
            rows = replace(rows, drawn=drawn) if drawn or rows.drawn else rows
        self._rows, self._labels, self._covered, self._last_outcome = rows, labels, covered, last
        return rows

    def _drawn(self, connection: sa.Connection, numbers: Ints, ids: range) -> Drawn | None:
        """The period starts with the first part that could be audited."""
        by_id = self._history.read(connection, ids)
        edges = np.cumsum([self._view.place(ids.start), *by_id.parts]).astype(np.int64)
        period = Stretches(edges, by_id.shares, by_id.parts)
        period = period.since(int(edges[(period.shares > 0).argmax()]))
        if period.is_even:
            return None
        return Drawn(np.maximum(by_id.at(numbers), period.floor), period)


def latest_ids(
    connection: sa.Connection, ids: range, limit: int, context: Context | None
) -> Sequence[int]:
    """The last `limit` of `ids` that have this context, rising."""
    if context is None:
        gaps = read_gaps(connection)
        return gaps.listed(gaps.last(ids, limit))
    return find_ids(connection, ids, limit, Filter(context=context), falling=True)[::-1]


def encode_logged(model: Model, features: list[bytes]) -> Floats:
    """(n, d) from the log's JSON, for decisions that a model of this schema made."""
    return Batch.encode(model.schema, map(orjson.loads, features)).x
