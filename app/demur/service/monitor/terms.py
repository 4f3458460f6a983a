"""How the limits of each revision count the decisions that it made."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from demur.ledger.control.revisions import read_revision
from demur.ledger.control.steps import read_steps, steps_over
from demur.ledger.log.periods import Group, classes_of, count_groups, segment_names
from demur.monitoring.statement.measures import Measure, Parts, measures_of
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.segmenting import spread_policy
from demur.rules.problem.stand_ins import NEW_CLASS
from demur.rules.rule.cells import Cells
from demur.service.steps import StepState
from demur.tables.schema.segments import NO_SEGMENTS


class Pruned(Exception):
    """Decisions were deleted while they were being read."""


class Terms:
    """`policy` has a limit for each segment. Revisions that count alike may share one."""

    def __init__(
        self, policy: dict[str, Any], classes: Sequence[str], cells: dict[str, Any] | None
    ) -> None:
        self.source = policy, classes, cells
        self._cells = Cells.from_dict(cells) if cells else None
        self._segments = self._cells.segments if self._cells else NO_SEGMENTS
        self.policy = spread_policy(parse_policy(policy), self._segments)
        self.measures = {
            str(each[0].constraint.name): each
            for each in measures_of(self.policy, classes, self._segments)
        }
        self._index = {name: place for place, name in enumerate(classes)}
        self._by_cell: dict[int, dict[str, Measure]] = {}

    def parts(self, group: Group, state: StepState, count: int) -> Parts:
        answer = tuple(sorted(self._index[name] for name in group.classes))
        truth = None if group.truth is None else self._index.get(group.truth, NEW_CLASS)
        return Parts(answer, state.audit_share(self.policy.audit), group.audit, truth, count)

    def limits_on(self, group: Group) -> dict[str, Measure]:
        """By name, the limits that cover the group's segment."""
        cell = 0
        if self._cells:
            cell = self._cells.of_codes(self._segments.codes([dict(group.context)])).item()
        if cell not in self._by_cell:
            self._by_cell[cell] = {
                name: each for name, each in self.measures.items() if each[0].covers(cell)
            }
        return self._by_cell[cell]


def read_terms(connection: sa.Connection, number: int, ids: range, last: Terms | None) -> Terms:
    """Of a revision that decided some of `ids`. A learned model seldom changes the `last` ones."""
    revision = read_revision(connection, number)
    classes = classes_of(connection, revision, ids)
    if classes is None:
        raise Pruned
    source = revision.policy, classes, revision.rule.get("cells")
    return last if last and last.source == source else Terms(*source)


def read_groups(
    connection: sa.Connection, ids: Sequence[int], last_outcome: int
) -> Iterator[tuple[Group, StepState, int]]:
    """How many of these rising `ids` each group has, under each step that bears on audits."""
    span = range(ids[0], ids[-1] + 1)
    names = segment_names(connection, span)
    for run, state in _runs(connection, span):
        if some := ids[bisect_left(ids, run.start) : bisect_left(ids, run.stop)]:
            for group, count in count_groups(connection, some, last_outcome, names):
                yield group, state, count


def _runs(connection: sa.Connection, ids: range) -> Iterator[tuple[range, StepState]]:
    """`ids`, cut wherever a step may have changed the chance of an audit."""
    firsts = steps_over(connection, ids)
    stored = read_steps(connection, firsts[0][1], firsts[-1][1])
    cuts: list[tuple[int, StepState]] = []
    for first, step in firsts:
        state = StepState(StepState.from_dict(stored[step]).broken)  # No setting bears on it.
        if not cuts or cuts[-1][1] != state:
            cuts.append((first, state))
    for (first, state), (stop, _) in pairwise([*cuts, (ids.stop, StepState())]):
        yield range(first, stop), state
