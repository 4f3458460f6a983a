"""A limit as a sum over parts of x = fault − γ·counted, which is to stay at or under 0.

x is split into `known`, which follows from the kind of answer, and the rest, which takes an audit.
Any split that is fixed beforehand is valid. This one leaves a right answer little to audit.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.rules.policy.class_index import ClassIndex
from demur.rules.policy.constraint import Constraint
from demur.rules.policy.fields import listed
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import SegmentLimit
from demur.rules.problem.limits import Limit, compile_limits
from demur.rules.problem.problem import Problem
from demur.rules.problem.rates import Rate
from demur.rules.rule.menu import LABEL, REJECT, SUBSET
from demur.tables.cells import fold
from demur.tables.schema.segments import NO_SEGMENTS, Segments

_KNOWN_FROM_THE_KIND = ("subset", "reject", "review", "workload")


def is_sum_over_parts(rate: Rate) -> bool:
    """Ratios with different denominators add up to no such sum."""
    return len(rate.means) == 1


@dataclass(frozen=True, eq=False, kw_only=True)
class PartwiseLimit(Limit):
    """A limit whose rate is a sum over parts, with the key of its `account`."""

    account: str

    @cached_property
    def known(self) -> Floats:
        """(3,) by kind of answer: of the x that a right answer can have, the nearest to 0."""
        kind, members, excess = self._examples
        is_right = members | (kind == REJECT)[:, None]
        values = (excess[is_right & (kind == each)[:, None]] for each in (LABEL, SUBSET, REJECT))
        return np.array([min(each.tolist(), key=abs, default=0.0) for each in values])

    @cached_property
    def needs_audits(self) -> bool:
        rates = self.constraint.terms or (self.constraint,)
        return not all(each.rate in _KNOWN_FROM_THE_KIND and each.of is None for each in rates)

    @cached_property
    def risky(self) -> Bools:
        """(N + 1,) the labels that can be a fault, and last whether a subset can."""
        kind, members, excess = self._examples
        can_fault = excess.max(axis=1) > 0
        labels = members[can_fault & (kind == LABEL)].any(axis=0)
        return np.append(labels, can_fault[kind == SUBSET].any())

    @cached_property
    def _examples(self) -> tuple[Ints, Bools, Floats]:
        """The kind (n,), classes (n, N) and x (n, N) of enough answers to stand for all."""
        kind, members = self.menu.unfold(self.menu.examples())
        return kind, members, self.excess(members)


def limits_of(problem: Problem) -> dict[int, PartwiseLimit]:
    return partwise_limits(problem.policy, problem.evidence.classes, problem.evidence.segments)


def partwise_limits(
    policy: Policy, classes: Sequence[str], segments: Segments = NO_SEGMENTS
) -> dict[int, PartwiseLimit]:
    """By their place in the spread policy, the constraints that are sums over parts."""
    compiled = enumerate(compile_limits(policy, classes, segments))
    limits, copies, known = {}, Counter[str](), ClassIndex(classes)
    for index, limit in sorted(compiled, key=lambda pair: pair[1].max):
        subject = _subject(limit.constraint, known)
        account = f"{subject} {limit.name}"
        # Of two running limits on one rate, the tighter has the account that one alone would.
        if policy.is_running(limit.constraint):
            account = subject + "'" * copies[subject]
            copies[subject] += 1
        if is_sum_over_parts(limit.rate):
            limits[index] = PartwiseLimit(**vars(limit), account=account)
    return dict(sorted(limits.items()))


def _subject(constraint: Constraint, classes: ClassIndex) -> str:
    """What is limited, whatever its name, its `max` and the order of a model's classes."""

    def names(given: str | list[str] | None) -> list[str]:
        return sorted({fold(classes.names[classes.find(name, "class")]) for name in listed(given)})

    terms = [
        [each.rate, names(each.of), names(each.said), getattr(each, "weight", 1.0)]
        for each in constraint.terms or (constraint,)
    ]
    subject: list[object] = [sorted(terms, key=str), constraint.matrix]
    if isinstance(constraint, SegmentLimit) and constraint.segment:
        segment = constraint.segment.items()
        subject.append(sorted((fold(name), sorted(map(fold, each))) for name, each in segment))
    return json.dumps(subject, ensure_ascii=False)
