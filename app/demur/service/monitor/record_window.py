"""Counts of the latest decisions by answer and outcome, for the faults on record.

A customer's return comes weeks late, so this window is long, and holds only counts. Each update
reads the pieces that are new, or that have new outcomes.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from demur.arrays import Ints
from demur.ledger.control.budget import read_answered
from demur.ledger.log.outcomes import last_outcome
from demur.ledger.log.search import Filter, find_ids
from demur.monitoring.on_record import BLOCK, Counted, Kind
from demur.monitoring.statement.measures import Parts
from demur.service.monitor.terms import Pruned, Terms, read_groups, read_terms
from demur.service.monitor.windows import ScoreView
from demur.tables.schema.context import Context

_FEWEST_BLOCKS, _MOST_BLOCKS = 20, 1_000
_MOST_CELLS = 20_000  # Blocks × limits × classes. Many of the last two make the window shorter.
_MOST_CASES = _MOST_OUTCOMES = 100_000


class _Piece(NamedTuple):
    """So many `parts` (n,) of each of these `cases` (n,)."""

    cases: Ints
    parts: Ints


class RecordWindow:
    """A *case* is all that the limits ask of a decision. Few differ, so each has a number."""

    def __init__(self, view: ScoreView, context: Context | None = None) -> None:
        self._view, self._context = view, context
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._pieces: dict[range, _Piece] = {}
        self._outcome = 0
        self._terms: dict[int, Terms] = {}
        self._cases: dict[tuple[Terms, Parts, object], int] = {}
        self._kinds: dict[str, dict[int, Kind]] = defaultdict(dict)  # By limit, and by case.
        self._counted: dict[str, Counted] = {}

    def read(
        self, connection: sa.Connection, ids: range, limits: Collection[str], cuts: Collection[int]
    ) -> dict[str, Counted]:
        """By name, the limits' parts. A piece starts at each of the places `cuts`.

        It is the same object for as long as nothing has changed.
        """
        outcome, view = last_outcome(connection), self._view
        if len(self._cases) > _MOST_CASES or not 0 <= outcome - self._outcome <= _MOST_OUTCOMES:
            self._start_afresh()
        fresh = range(self._outcome + 1, outcome + 1)
        answered = sorted(read_answered(connection, fresh)) if self._pieces else []
        edges = self._edges(view.place(ids.start), view.place(ids.stop), len(limits), cuts)
        spans = [range(*pair) for pair in pairwise(map(view.number, edges))]
        kept = {
            span: piece
            for span, piece in self._pieces.items()
            if bisect_left(answered, span.start) == bisect_left(answered, span.stop)
        }
        if list(kept) == spans and self._counted.keys() == set(limits):
            self._outcome = outcome
            return self._counted
        own = self._own_ids(connection, spans)
        try:
            pieces = {
                span: kept.get(span) or self._load(connection, own[span], outcome) for span in spans
            }
        except Pruned:
            return {}  # The next reading starts after them.
        self._pieces, self._outcome = pieces, outcome
        self._counted = self._by_limit(np.array(edges, np.int64), limits) if pieces else {}
        return self._counted

    def _edges(self, start: int, stop: int, limits: int, cuts: Collection[int]) -> list[int]:
        cells = max(1, limits) * len(self._view.model.classes)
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
        return {
            span: ids[bisect_left(ids, span.start) : bisect_left(ids, span.stop)] for span in spans
        }

    def _load(self, connection: sa.Connection, ids: Sequence[int], outcome: int) -> _Piece:
        found = sorted(
            read_groups(connection, ids, outcome) if ids else (), key=lambda row: row[0].revision
        )
        cases = []
        for group, state, _ in found:
            if (terms := self._terms.get(group.revision)) is None:
                last = next(reversed(self._terms.values()), None)
                terms = read_terms(connection, group.revision, range(ids[0], ids[-1] + 1), last)
                self._terms[group.revision] = terms
            parts = terms.parts(group, state, 1)
            if (case := (terms, parts, group.context)) not in self._cases:
                number = self._cases[case] = len(self._cases)
                for name, (limit, *others) in terms.limits_on(group).items():
                    if not others:  # A sum of ratios is no sum over parts.
                        is_running = terms.policy.is_running(limit.constraint)
                        self._kinds[name][number] = Kind.of(limit, parts, is_running=is_running)
            cases.append(self._cases[case])
        return _Piece(np.array(cases, np.int64), np.array([row[2] for row in found], np.int64))

    def _by_limit(self, edges: Ints, limits: Collection[str]) -> dict[str, Counted]:
        pieces = self._pieces.values()
        cases, parts = (np.concatenate(column) for column in zip(*pieces, strict=True))
        piece = np.repeat(np.arange(len(pieces)), [len(each.cases) for each in pieces])
        counted = {}
        for name in limits:
            kinds, places = self._kinds[name], np.full(len(self._cases), -1)
            places[list(kinds)] = np.arange(len(kinds))
            own = (kind := places[cases]) >= 0
            counted[name] = Counted(edges, [*kinds.values()], piece[own], kind[own], parts[own])
        return counted
