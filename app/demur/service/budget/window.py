"""The decisions in flight, as one worker holds them between passes.

Each update reads only what is new. Nothing here is state that a restart could lose.
"""

from collections.abc import Collection, Iterable
from itertools import pairwise

import numpy as np
import sqlalchemy as sa

from demur.arrays import Floats, Ints
from demur.ledger.control.budget import read_answered, read_notable
from demur.ledger.control.steps import steps_over
from demur.ledger.gaps import Gaps
from demur.ledger.head import read_gaps
from demur.ledger.log.contexts import read_contexts
from demur.ledger.log.kinds import RETESTS, answer_of
from demur.rules.rule.menu import KINDS, LABEL
from demur.rules.running.entries import Case, Column
from demur.service.budget.tariffs import FREE, Charged, Schedules

_MOST_CASES = 50_000


class Window:
    """Few decisions differ in how they are charged, so each is held as the number of its case."""

    def __init__(self, schedules: Schedules) -> None:
        self._schedules = schedules
        self._ids, self._outcome, self._gaps = range(0), 0, Gaps()
        self._codes: Ints = np.empty(0, np.int64)
        self.cases: list[Charged] = []
        self._numbers: dict[Charged, int] = {}
        self._entries: dict[str, Floats] = {}

    def read(self, connection: sa.Connection, ids: range, outcome: int) -> Ints:
        """The cases of these decisions (n,), as they stood after the outcome with this id."""
        if len(self.cases) > _MOST_CASES:
            self._ids, self.cases, self._numbers, self._entries = range(0), [], {}, {}
        held, gaps = self._ids, read_gaps(connection)
        if ids.start not in held or ids.stop < held.stop or gaps != self._gaps:
            held = range(ids.start, ids.start)
        kept = self._codes[gaps.count(range(held.start, ids.start)) : gaps.count(held)]
        answered = read_answered(connection, range(self._outcome + 1, outcome + 1)) if held else ()
        inspected = {number for number in answered if number in ids}
        new = {
            run: self._as_labels(connection, run) for run in gaps.runs(range(held.stop, ids.stop))
        }
        for run, labels in new.items():
            inspected |= self._add_kinds(connection, run, labels)
        codes, first = np.concatenate([kept, *new.values()]), gaps.place(ids.start - 1) + 1
        for number, [charged] in self._schedules.read_cases(connection, inspected, outcome):
            codes[gaps.place(number) - first] = self._code(charged)
        self._ids, self._codes, self._outcome, self._gaps = ids, codes, outcome, gaps
        return codes

    def changes(
        self, connection: sa.Connection, numbers: Collection[int], before: int, after: int
    ) -> Ints:
        """The cases (n, 2) of settled decisions after each of two outcome ids."""
        found = self._schedules.read_cases(connection, numbers, before, after)
        return np.array([list(map(self._code, pair)) for _, pair in found], np.int64).reshape(-1, 2)

    def entries(self, account: str) -> Floats:
        """(cases, columns) what each case adds to an account."""
        table = self._entries.get(account, np.empty((0, len(Column))))
        if new := [schedule.entry(account, case) for schedule, case in self.cases[len(table) :]]:
            table = self._entries[account] = np.concatenate([table, new])
        return table

    def _as_labels(self, connection: sa.Connection, ids: range) -> Ints:
        codes = np.empty(len(ids), np.int64)
        for (first, step), (stop, _) in pairwise([*steps_over(connection, ids), (ids.stop, 0)]):
            schedule, run = self._schedules.at(connection, step), range(first, stop)
            cells = np.zeros(len(run), np.int64)
            if schedule.cells:
                found = read_contexts(connection, run, schedule.cells.used)
                cells = schedule.cells_of(list(map(found.get, run)))
            distinct, inverse = np.unique(cells, return_inverse=True)
            cases = [self._code((schedule, Case(LABEL, cell=each))) for each in distinct.tolist()]
            codes[first - ids.start : stop - ids.start] = np.array(cases, np.int64)[inverse]
        return codes

    def _add_kinds(self, connection: sa.Connection, ids: range, codes: Ints) -> set[int]:
        """Correct the codes of what is no label. Gives the decisions that need a closer look."""
        inspected, rows = set(), {kind: list[int]() for kind in KINDS}
        for number, kind, audit, answered in read_notable(connection, ids) if ids else ():
            if kind in RETESTS:
                codes[number - ids.start] = self._code((FREE, Case(LABEL)))
                continue
            if audit or answered:
                inspected.add(number)
            rows[answer_of(kind)].append(number - ids.start)
        for index, places in enumerate(rows.values()):
            labels, inverse = np.unique(codes[places], return_inverse=True)
            codes[places] = self._recoded(labels.tolist(), index)[inverse]
        return inspected

    def _recoded(self, labels: Iterable[int], kind: int) -> Ints:
        cases = (self.cases[each] for each in labels)
        recoded = [self._code((schedule, case._replace(kind=kind))) for schedule, case in cases]
        return np.array(recoded, np.int64)

    def _code(self, charged: Charged) -> int:
        if charged not in self._numbers:
            self._numbers[charged] = len(self.cases)
            self.cases.append(charged)
        return self._numbers[charged]
