"""A policy's limits, compiled for one model's classes so that they can be held against answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.rules.policy.constraint import Constraint
from demur.rules.policy.policy import Policy
from demur.rules.problem.compiler import Compiler
from demur.rules.problem.rates import Rate
from demur.rules.rule.cells import Cells
from demur.rules.rule.listed_menu import ListedMenu
from demur.rules.rule.menu import charges_by_class
from demur.rules.rule.ranked_menu import RankedMenu
from demur.tables.schema.context import Context
from demur.tables.schema.segments import NO_SEGMENTS, Segments

_FROM_THE_ANSWER = ("subset", "reject", "review", "set_size", "workload")


@dataclass(frozen=True, eq=False)
class Limit:
    """One constraint on one segment, with the very `rate` that the solver keeps under its `max`."""

    constraint: Constraint
    rate: Rate
    menu: RankedMenu | ListedMenu
    cells: Cells | None = None

    @property
    def name(self) -> str:
        return str(self.constraint.name)

    @property
    def max(self) -> float:
        return self.constraint.max

    @cached_property
    def needs_outcomes(self) -> bool:
        """Whether a part's loss depends on its true class, and not on its answer alone."""
        constraint = self.constraint
        if constraint.matrix is not None:
            return any(min(option) != max(option) for option in constraint.matrix)
        rates = constraint.terms or (constraint,)
        return not all(each.rate in _FROM_THE_ANSWER and each.of is None for each in rates)

    @cached_property
    def ranges(self) -> list[tuple[float, float]]:
        """For each mean of the rate, the least and the most that a part which counts can lose."""
        extremes = ((self.menu.extremes(mean.charges), mean.among) for mean in self.rate.means)
        return [(float(low[at].min()), float(high[at].max())) for (low, high), at in extremes]

    @cached_property
    def span(self) -> float:
        """No two parts differ by more in loss − max·counted. The rate must have only one mean."""
        [(least, most)] = self.ranges
        return 1.0 if self.rate.is_share else max(most, self.max) - min(least, self.max) or 1.0

    @property
    def counts_every_part(self) -> bool:
        return self.rate.per is None and bool(self.rate.among.all())

    @cached_property
    def counts_rejects(self) -> bool:
        """Whether a reject can be a fault. Screening cannot keep such a limit."""
        reject = np.zeros((1, self.menu.classes), bool)
        return self.menu.rejects and any(each.excess(reject).max() > 0 for each in self.split())

    def split(self) -> list[Self]:
        """One for each mean of the rate. Only `terms` on different classes have more than one."""
        return [replace(self, rate=replace(self.rate, means=(mean,))) for mean in self.rate.means]

    def covers(self, cells: Ints) -> Bools:
        """(n,) whether the parts in these cells are in its segment."""
        return np.ones(len(cells), bool) if self.rate.scope is None else self.rate.scope[cells]

    def cells_of(self, contexts: Sequence[Context | None]) -> Ints:
        """(n,) the cells of parts with these contexts. They serve every limit of the policy."""
        if self.cells is None:
            return np.zeros(len(contexts), np.int64)
        return self.cells.of_codes(self.cells.segments.codes(contexts))

    def excess(self, answers: Bools) -> Floats:
        """loss − max·counted (n, N) by true class, for answers (n, N). It takes a single mean."""
        menu, per, [mean] = self.menu, self.rate.per, self.rate.means
        choice = menu.fold(answers)
        counted = charges_by_class(menu, per.charges, choice) if per else 1.0
        return mean.among * (charges_by_class(menu, mean.charges, choice) - self.max * counted)


def compile_limits(
    policy: Policy, classes: Sequence[str], segments: Segments = NO_SEGMENTS
) -> list[Limit]:
    """In the order of a result's `constraints`: one with `per` gives a limit for each segment."""
    compiler = Compiler(policy, classes, segments)
    return [
        Limit(constraint, rate, compiler.menu, compiler.cells)
        for constraint, rate in zip(compiler.policy.constraints, compiler.rates(), strict=True)
    ]
