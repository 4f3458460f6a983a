"""Counts a period's decisions in short reads, and enters them in each limit's record."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any

import sqlalchemy as sa

from demur.ledger.database import Database
from demur.ledger.head import read_head
from demur.ledger.periods import (
    Group,
    Selection,
    classes_of,
    count_groups,
    segment_names,
    select_period,
)
from demur.ledger.revisions import read_revision
from demur.ledger.search import Filter
from demur.ledger.steps import read_steps, steps_over
from demur.monitoring.statement.limits import LimitRecord
from demur.monitoring.statement.measures import Parts, measures_of
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import spread_policy
from demur.rules.problem.stand_ins import NEW_CLASS
from demur.rules.rule.cells import Cells
from demur.rules.running.limit import kind_of
from demur.service.steps import StepState
from demur.tables.segments import NO_SEGMENTS

_ROWS_AT_ONCE = 10_000
_MOST_GROUPS = 50_000

_Groups = Counter[tuple[Group, StepState]]


class _Pruned(Exception):
    """Some of the selection was deleted while it was being read."""


@dataclass
class Volume:
    """Counts of decisions. `kinds` is in the order of KINDS."""

    decisions: int = 0
    audits: int = 0
    audits_answered: int = 0
    never_drawn: int = 0
    kinds: list[int] = field(default_factory=lambda: [0, 0, 0])

    def add(self, parts: Parts) -> None:
        self.decisions += parts.parts
        self.audits += parts.parts * parts.audited
        self.audits_answered += parts.parts * (parts.truth is not None)
        self.never_drawn += parts.parts * (parts.chance == 0)
        self.kinds[kind_of(parts.answer)] += parts.parts


@dataclass
class Census:
    """`limits` is by name, and `revisions` has only those that decided a part.

    policies  those revisions' own, with a limit for each segment
    covered   by revision and name, the parts that a limit was on
    """

    selection: Selection
    total: Volume = field(default_factory=Volume)
    revisions: dict[int, Volume] = field(default_factory=lambda: defaultdict(Volume))
    limits: dict[str, LimitRecord] = field(default_factory=lambda: defaultdict(LimitRecord))
    policies: dict[int, Policy] = field(default_factory=dict)
    covered: Counter[tuple[int, str]] = field(default_factory=Counter)


def take_census(database: Database, wanted: Filter) -> Census:
    """No lock is taken. If a prune overtakes the reading, it starts again on what is left."""
    while True:
        with database.read() as connection:
            census = Census(select_period(connection, wanted))
            try:
                for groups in _read(connection, census.selection):
                    _enter(connection, census, groups)
            except _Pruned:
                continue
        return census


def _read(connection: sa.Connection, selection: Selection) -> Iterator[_Groups]:
    groups = _Groups()
    for ids in selection.chunks(connection, _ROWS_AT_ONCE):
        span = range(ids[0], ids[-1] + 1)
        names = segment_names(connection, span)
        for run, state in _runs(connection, span):
            some = ids[bisect_left(ids, run.start) : bisect_left(ids, run.stop)]
            for group, count in count_groups(connection, selection, some, names) if some else ():
                groups[group, state] += count
        if read_head(connection).last_pruned >= selection.ids.start:
            raise _Pruned
        if len(groups) > _MOST_GROUPS:
            yield groups
            groups = _Groups()
    yield groups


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


def _enter(connection: sa.Connection, census: Census, groups: _Groups) -> None:
    ordered = sorted(groups, key=lambda key: key[0].revision)
    last: tuple[Any, ...] = ()
    for number, keys in groupby(ordered, lambda key: key[0].revision):
        revision = read_revision(connection, number)
        classes = classes_of(connection, revision, census.selection.ids)
        if classes is None:
            raise _Pruned
        terms = revision.policy, classes, revision.rule.get("cells")
        if last != terms:  # A learned model seldom changes them.
            last, cells = terms, Cells.from_dict(terms[2]) if terms[2] else None
            segments = cells.segments if cells else NO_SEGMENTS
            policy = spread_policy(parse_policy(revision.policy), segments)
            records = [census.limits[str(each.name)] for each in policy.constraints]
            measures = measures_of(policy, classes, segments)
            index = {name: place for place, name in enumerate(classes)}
        census.policies[number] = policy
        for group, state in keys:
            answer = tuple(sorted(index[name] for name in group.classes))
            chance, count = state.audit_share(policy.audit), groups[group, state]
            truth = None if group.truth is None else index.get(group.truth, NEW_CLASS)
            parts = Parts(answer, chance, group.audit, truth, count)
            census.total.add(parts)
            census.revisions[number].add(parts)
            cell = cells.of_codes(segments.codes([dict(group.context)])).item() if cells else 0
            for record, measure in zip(records, measures, strict=True):
                if measure[0].covers(cell):
                    record.add(measure, parts)
                    census.covered[number, str(measure[0].constraint.name)] += count
