"""A limit as a sum over parts of x = fault − γ·counted, which is to stay at or under 0.

x is split into `known`, which follows from the kind of answer, and the rest, which takes an audit.
Any split that is fixed beforehand is valid. This one leaves a right answer little to audit.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from demur.arrays import Bools, Floats
from demur.rules.policy.class_index import ClassIndex
from demur.rules.policy.constraint import Constraint
from demur.rules.policy.fields import listed
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import SegmentLimit, spread_policy
from demur.rules.problem.problem import Problem, compile_rates
from demur.rules.problem.rates import Rate
from demur.rules.problem.stand_ins import NEW_CLASS, with_stand_ins
from demur.rules.rule.listed_menu import ListedMenu
from demur.rules.rule.menu import LABEL, REJECT, SUBSET
from demur.rules.rule.ranked_menu import RankedMenu
from demur.tables.cells import fold
from demur.tables.schema.segments import NO_SEGMENTS, Segments

Answer = tuple[int, ...]
"""The indices of an answer's classes, rising. A reject has none."""

_KNOWN_FROM_THE_KIND = ("subset", "reject", "review", "workload")
_MOST_CACHED = 4096


class Counts(NamedTuple):
    """What one answer adds to a limit's numerator and denominator, by true class (N,)."""

    faults: Floats
    counted: Floats


def kind_of(answer: Answer) -> int:
    return (REJECT, LABEL, SUBSET)[min(len(answer), 2)]


def is_sum_over_parts(rate: Rate) -> bool:
    """Ratios with different denominators add up to no such sum."""
    return len(rate.means) == 1


class PartwiseLimit:
    """One constraint, part by part. Its rate must be a sum over parts."""

    def __init__(
        self,
        constraint: Constraint,
        rate: Rate,
        menu: RankedMenu | ListedMenu,
        classes: Sequence[str],
    ) -> None:
        self.constraint, self.limit = constraint, constraint.max
        self.rate, self.menu, self._classes = rate, menu, classes
        [self._mean] = rate.means
        self.scope = rate.scope
        self._counts: dict[Answer, Counts] = {}
        self.account = self._subject()

    def _subject(self) -> str:
        """What is limited, whatever its name, its `max` and the order of a model's classes."""
        constraint = self.constraint

        index = ClassIndex(self._classes)

        def names(given: str | list[str] | None) -> list[str]:
            return sorted({fold(index.names[index.find(name, "class")]) for name in listed(given)})

        terms = [
            [each.rate, names(each.of), names(each.said), getattr(each, "weight", 1.0)]
            for each in constraint.terms or (constraint,)
        ]
        subject: list[object] = [sorted(terms, key=str), constraint.matrix]
        if isinstance(constraint, SegmentLimit) and constraint.segment:
            segment = constraint.segment.items()
            subject.append(sorted((fold(name), sorted(map(fold, each))) for name, each in segment))
        return json.dumps(subject, ensure_ascii=False)

    def covers(self, cell: int) -> bool:
        """Whether it counts the parts in this cell of its rule."""
        return self.scope is None or bool(self.scope[cell])

    def counts(self, answer: Answer) -> Counts:
        if answer not in self._counts:
            if len(self._counts) >= _MOST_CACHED:
                self._counts.clear()
            menu, among, per = self.menu, self._mean.among, self.rate.per
            choice, truths = menu.repeat(answer, len(among)), np.arange(len(among))
            counted = among * (menu.losses(per.charges, choice, truths) if per else 1.0)
            faults = among * menu.losses(self._mean.charges, choice, truths)
            self._counts[answer] = Counts(faults, counted.astype(np.float64))
        return self._counts[answer]

    def charged_as(self, answer: Answer, truth: int) -> int:
        """The true class itself, or for NEW_CLASS the one that stands in for it."""
        if truth != NEW_CLASS:
            return truth
        choice = self.menu.repeat(answer, 1)
        return int(with_stand_ins(self.menu, self._mean, choice, np.array([truth]))[0])

    def excess(self, answer: Answer) -> Floats:
        """x (N,), by true class."""
        faults, counted = self.counts(answer)
        return faults - self.limit * counted

    @cached_property
    def known(self) -> Floats:
        """(3,) by kind of answer: of the x that a right answer can have, the nearest to 0."""
        values: list[list[float]] = [[], [], self.excess(()).tolist() if self.menu.rejects else []]
        for answer in self._examples():
            values[kind_of(answer)] += self.excess(answer)[list(answer)].tolist()
        return np.array([min(each, key=abs, default=0.0) for each in values])

    @cached_property
    def span(self) -> float:
        """No two values of x are further apart."""
        lowest, highest = self.menu.extremes(self._mean.charges)
        low, high = float(lowest[self._mean.among].min()), float(highest[self._mean.among].max())
        return 1.0 if self.rate.is_share else max(high, self.limit) - min(low, self.limit) or 1.0

    @cached_property
    def needs_audits(self) -> bool:
        rates = self.constraint.terms or (self.constraint,)
        return not all(each.rate in _KNOWN_FROM_THE_KIND and each.of is None for each in rates)

    @property
    def counts_every_part(self) -> bool:
        return self.rate.per is None and bool(self._mean.among.all())

    @cached_property
    def counts_rejects(self) -> bool:
        """Whether a reject can be a fault. Screening cannot keep such a limit."""
        return bool(self.excess(()).max() > 0)

    @cached_property
    def risky(self) -> Bools:
        """(N + 1,) the labels that can be a fault, and last whether a subset can."""
        risky = np.zeros(len(self._classes) + 1, bool)
        for answer in self._examples():
            risky[answer[0] if len(answer) == 1 else -1] |= self.excess(answer).max() > 0
        return risky

    def _examples(self) -> Iterator[Answer]:
        """Every label, and enough subsets for each class to be held and missed at each size."""
        menu, count = self.menu, len(self._classes)
        if isinstance(menu, ListedMenu):
            yield from (answer for answer in menu.listed if len(answer) < count)
            return
        for size in sorted({1, min(2, menu.max_subset), menu.max_subset}):
            for first in range(count):
                yield tuple(sorted((first + step) % count for step in range(size)))


def limits_of(problem: Problem) -> dict[int, PartwiseLimit]:
    return partwise_limits(problem.policy, problem.evidence.classes, problem.evidence.segments)


def partwise_limits(
    policy: Policy, classes: Sequence[str], segments: Segments = NO_SEGMENTS
) -> dict[int, PartwiseLimit]:
    """By their place in the spread policy, the constraints that are sums over parts."""
    policy = spread_policy(policy, segments)
    menu, rates = compile_rates(policy, classes, segments)
    limits = {
        index: PartwiseLimit(constraint, rate, menu, classes)
        for index, (constraint, rate) in enumerate(zip(policy.constraints, rates, strict=True))
        if is_sum_over_parts(rate)
    }
    copies: Counter[str] = Counter()
    for limit in sorted(limits.values(), key=lambda each: each.limit):
        subject, is_running = limit.account, policy.is_running(limit.constraint)
        if is_running:  # Of two limits on one rate, the tighter has the account that one would.
            limit.account += "'" * copies[subject]
            copies[subject] += 1
        else:
            limit.account += f" {limit.constraint.name}"
    return limits
