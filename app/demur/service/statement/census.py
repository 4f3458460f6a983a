"""Counts a period's decisions in short reads, and enters them in each limit's record."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import sqlalchemy as sa

from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.ledger.log.periods import Group, Selection, select_period
from demur.ledger.log.search import Filter
from demur.monitoring.statement.limits import LimitRecord
from demur.monitoring.statement.measures import Parts
from demur.rules.policy.policy import Policy
from demur.rules.running.limit import kind_of
from demur.service.monitor.terms import Pruned, read_groups, read_terms
from demur.service.steps import StepState

_ROWS_AT_ONCE = 10_000
_MOST_GROUPS = 50_000

_Groups = Counter[tuple[Group, StepState]]


@dataclass
class Volume:
    """Counts of decisions. `kinds` is in the order of KINDS."""

    decisions: int = 0
    audits: int = 0
    audits_answered: int = 0
    other_outcomes: int = 0
    never_drawn: int = 0
    uncovered: int = 0
    held_labels: int = 0
    kinds: list[int] = field(default_factory=lambda: [0, 0, 0])

    def add(self, parts: Parts, *, is_covered: bool, is_held: bool) -> None:
        self.decisions += parts.parts
        self.audits += parts.parts * parts.audited
        if parts.truth is not None:
            self.audits_answered += parts.parts * parts.audited
            self.other_outcomes += parts.parts * (not parts.audited)
        self.uncovered += parts.parts * (not is_covered)
        self.held_labels += parts.parts * (is_held and len(parts.answer) == 1)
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

    @cached_property
    def in_force(self) -> Counter[str]:
        """By name, the parts of any segment that were decided while the policy had that limit."""
        counts = Counter[str]()
        for number, policy in self.policies.items():
            for each in policy.constraints:
                counts[str(each.name)] += self.revisions[number].decisions
        return counts


def take_census(database: Database, wanted: Filter) -> Census:
    """No lock is taken. If a prune overtakes the reading, it starts again on what is left."""
    while True:
        with database.read() as connection:
            census = Census(select_period(connection, wanted))
            try:
                for groups in _read(connection, census.selection):
                    _enter(connection, census, groups)
            except Pruned:
                continue
        return census


def _read(connection: sa.Connection, selection: Selection) -> Iterator[_Groups]:
    groups = _Groups()
    for ids in selection.chunks(connection, _ROWS_AT_ONCE):
        for group, state, count in read_groups(connection, ids, selection.last_outcome):
            groups[group, state] += count
        if read_head(connection).last_pruned >= selection.ids.start:
            raise Pruned
        if len(groups) > _MOST_GROUPS:
            yield groups
            groups = _Groups()
    yield groups


def _enter(connection: sa.Connection, census: Census, groups: _Groups) -> None:
    ordered, terms = sorted(groups, key=lambda key: key[0].revision), None
    for number, keys in groupby(ordered, lambda key: key[0].revision):
        terms = read_terms(connection, number, census.selection.ids, terms)
        census.policies[number] = terms.policy
        for group, state in keys:
            parts, limits = terms.parts(group, state, groups[group, state]), terms.limits_on(group)
            is_held = group.is_held_label or state.holds_all
            for volume in (census.total, census.revisions[number]):
                volume.add(parts, is_covered=bool(limits), is_held=is_held)
            for name, measure in limits.items():
                census.limits[name].add(measure, parts)
                census.covered[number, name] += parts.parts
