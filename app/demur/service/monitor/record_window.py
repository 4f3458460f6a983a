"""Counts of the latest decisions by answer and outcome, for the faults on record.

A customer's return comes weeks late, so this window is long, and holds only counts. Each update
reads the pieces that are new, or that have new outcomes.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np
import sqlalchemy as sa

from demur.arrays import Floats, Ints
from demur.evaluation.losses import members_of, truths_of
from demur.evaluation.sums import DecidedParts
from demur.ledger.control.budget import read_answered
from demur.ledger.log.outcomes import last_outcome
from demur.ledger.log.reading import read_decisions
from demur.ledger.log.search import Filter, find_ids
from demur.monitoring.on_record import BLOCK, PartsOnRecord, PartsUnderLimit
from demur.service.monitor.revision_limits import LimitsHistory, RevisionLimits
from demur.service.monitor.windows import ScoreView
from demur.tables.schema.context import Context

_FEWEST_BLOCKS, _MOST_BLOCKS = 20, 1_000
_MOST_CELLS = 20_000  # Blocks × limits × classes. Many of the last two make the window shorter.
_MOST_ANSWERS = _MOST_OUTCOMES = 100_000

_Groups = tuple[RevisionLimits, Floats]
"""A row for each group of parts that are alike: audited, chance, answer, truth, cell and count."""


class RecordWindow:
    def __init__(self, view: ScoreView, context: Context | None = None) -> None:
        self.view, self._context = view, context
        self._history = LimitsHistory(_MOST_BLOCKS)
        self._pieces: dict[range, list[_Groups]] = {}
        self._answers: dict[tuple[str, ...], int] = {}  # Their numbers in the groups.
        self._last_outcome = 0

    def read(
        self, connection: sa.Connection, ids: range, names: Collection[str], cuts: Collection[int]
    ) -> dict[str, PartsOnRecord]:
        """The records of the limits with these names. A piece starts at each place in `cuts`."""
        last, view = last_outcome(connection), self.view
        fresh = range(self._last_outcome + 1, last + 1)
        is_behind = not 0 <= last - self._last_outcome <= _MOST_OUTCOMES
        if is_behind or len(self._answers) > _MOST_ANSWERS:  # Reading all again is less work.
            self._pieces, self._answers = {}, {}
        answered = sorted(read_answered(connection, fresh)) if self._pieces else []
        edges = self._edges(view.place(ids.start), view.place(ids.stop), len(names), cuts)
        spans = [range(*pair) for pair in pairwise(map(view.number, edges))]
        kept = {span: piece for span, piece in self._pieces.items() if not _within(answered, span)}
        own = self._own_ids(connection, spans)
        self._pieces = {
            span: kept.get(span) or list(self._load(connection, own[span], last)) for span in spans
        }
        self._last_outcome = last
        runs: dict[str, list[PartsUnderLimit]] = defaultdict(list)
        for run in self._runs(names):
            runs[run.limit.name].append(run)
        return {name: PartsOnRecord(np.array(edges), runs[name]) for name in names} if spans else {}

    def _edges(self, start: int, stop: int, limits: int, cuts: Collection[int]) -> list[int]:
        cells = max(1, limits) * len(self.view.model.classes)
        blocks = min(max(_MOST_CELLS // cells, _FEWEST_BLOCKS), _MOST_BLOCKS)
        start = max(start, (stop // BLOCK - blocks) * BLOCK)
        inner = (*range(start - start % BLOCK, stop, BLOCK), *cuts)
        return sorted({start, stop, *(each for each in inner if start < each < stop)})

    def _own_ids(self, connection: sa.Connection, spans: list[range]) -> dict[range, Sequence[int]]:
        """Each span's decisions that have the context."""
        if not (self._context and spans):
            return {span: span for span in spans}
        whole, wanted = range(spans[0].start, spans[-1].stop), Filter(context=self._context)
        ids = find_ids(connection, whole, BLOCK * len(spans), wanted)
        return {span: _within(ids, span) for span in spans}

    def _load(self, connection: sa.Connection, ids: Sequence[int], last: int) -> Iterator[_Groups]:
        piece = read_decisions(connection, ids, "truth", "context", as_of=last)
        numbers = [self._answers.setdefault(each, len(self._answers)) for each in piece.answers]
        for limits, rows in self._history.split(connection, piece[~piece.retest]):
            # Parts that were not drawn all take the lowest chance here, which keeps the groups few
            # however the chances differ. That can only weaken a bet or widen a bound.
            chances = rows.audit_probability
            lowest = np.minimum(chances, chances[chances > 0].min(initial=1))
            columns = (
                rows.audit,
                np.where(rows.audit, chances, lowest),
                np.take(numbers, rows.answer),
                truths_of(rows.truth, limits.classes),
                limits.cells(rows),
            )
            groups, counts = np.unique(np.column_stack(columns), axis=0, return_counts=True)
            yield limits, np.column_stack([groups, counts])

    def _runs(self, names: Collection[str]) -> Iterator[PartsUnderLimit]:
        """The parts of each limit, for as long as the revisions count alike."""
        answers = list(self._answers)
        numbered = (
            (limits, np.column_stack([groups, np.full(len(groups), place)]))
            for place, piece in enumerate(self._pieces.values())
            for limits, groups in piece
        )
        for limits, alike in groupby(numbered, lambda each: each[0]):
            table = np.vstack([groups for _, groups in alike])
            audited, chances = table[:, 0] > 0, table[:, 1]
            numbers, truths, cells, counts, piece = table[:, 2:].T.astype(np.int64)
            used, answer = np.unique(numbers, return_inverse=True)
            members = members_of([answers[number] for number in used], limits.classes)
            parts = DecidedParts(members, answer, truths, chances, audited, counts)
            for name in limits.limits.keys() & names:
                limit = limits.limits[name]
                rows: Ints = np.flatnonzero(limit.covers(cells))
                if (
                    len(rows) and len(limit.rate.means) == 1
                ):  # A sum of ratios is no sum over parts.
                    is_running = limits.policy.is_running(limit.constraint)
                    yield PartsUnderLimit(limit, is_running, parts[rows], piece[rows])


def _within(ids: Sequence[int], span: range) -> Sequence[int]:
    return ids[bisect_left(ids, span.start) : bisect_left(ids, span.stop)]
