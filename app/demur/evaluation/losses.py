"""The one definition of a fault: what each part loses under a limit, and whether it counts.

The charges are the solver's own, from `rules/problem`. To them this adds what only a line meets:

- A true class that the model lacks is charged as its stand-in.
- A label that the line held counts as that label, since the limit is on the answers.
- Parts count as they came, whatever the policy's `priors`.
- `workload` charges a label the policy's `audit` share, as the solver does.

A held retest is no new part and counts in no rate, so callers leave it out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.rules.problem.limits import Limit
from demur.rules.problem.rates import Mean
from demur.rules.rule.menu import Choice, Menu, charges_by_class

UNKNOWN = -1
"""In place of the true class of a part that has no outcome."""
NEW_CLASS = -2
"""In place of a true class that the model lacks."""


@dataclass(frozen=True)
class Losses:
    """One of the means that a rate sums: that of `values` over the parts that `counts` marks.

    values       0 for a part that does not count, and NaN where it takes an outcome to tell
    counts       set also for a part with NaN, which may count
    least, most  no part that counts can lose less, or more
    """

    values: Floats
    counts: Bools
    least: float = 0.0
    most: float = 1.0

    @classmethod
    def of_share(cls, flags: Bools) -> Self:
        return cls(flags.astype(np.float64), np.ones(len(flags), bool))

    @property
    def known(self) -> Bools:
        """The parts that are known to count."""
        return self.counts & ~np.isnan(self.values)


def losses(limit: Limit, answers: Bools, truths: Ints, cells: Ints | None = None) -> list[Losses]:
    """The losses (n,) of some parts, for each mean that the limit's rate sums.

    answers  (n, N) the classes in each answer, with none for a reject
    truths   (n,) the index of each true class, or NEW_CLASS, or UNKNOWN
    cells    (n,) each part's segment. Without them, every part is in the limit's
    """
    inside = np.ones(len(truths), bool) if cells is None else limit.covers(cells)
    if not limit.needs_outcomes:
        truths = np.zeros_like(truths)
    rows = np.flatnonzero(inside & (truths != UNKNOWN))
    answers, truths = answers[rows], truths[rows]
    choice, is_new, found = limit.menu.fold(answers), truths == NEW_CLASS, []
    for mean, extremes in zip(limit.rate.means, limit.ranges, strict=True):
        charged = truths.copy()
        if is_new.any():
            charged[is_new] = _stand_ins(limit.menu, mean, answers[is_new])
        values, counts = np.where(inside, np.nan, 0.0), inside.copy()
        values[rows], counts[rows] = _charge(limit, mean, choice, charged)
        found.append(Losses(values, counts, *extremes))
    return found


def losses_by_class(limit: Limit, answers: Bools) -> list[Losses]:
    """The losses (n, N) that the answers (n, N) would have on a part of each class.

    A new class is charged as one of these, so they bound what a part with no outcome can lose.
    """
    choice, found = limit.menu.fold(answers), []
    for mean, extremes in zip(limit.rate.means, limit.ranges, strict=True):
        values, counts = np.zeros(answers.shape), np.zeros(answers.shape, bool)
        for truth in np.flatnonzero(mean.among):
            truths = np.full(len(answers), truth)
            values[:, truth], counts[:, truth] = _charge(limit, mean, choice, truths)
        found.append(Losses(values, counts, *extremes))
    return found


def wrong_answers(answers: Bools, truths: Ints) -> Bools:
    """(n,) the faults under `error`: the labels and subsets (n, N) that lack the true class."""
    holds = answers[np.arange(len(truths)), truths] & (truths != NEW_CLASS)
    return np.asarray(answers.any(axis=1) & ~holds & (truths != UNKNOWN))


def members_of(answers: Sequence[Sequence[str]], classes: Sequence[str]) -> Bools:
    """(n, N) answers that are given by name, as `losses` takes them."""
    members = [[name in answer for name in classes] for answer in answers]
    return np.array(members, bool).reshape(len(answers), len(classes))


def truths_of(names: Iterable[str | None], classes: Sequence[str]) -> Ints:
    """(n,) outcomes as `losses` takes them. None is a part that has no outcome."""
    index: dict[str | None, int] = {name: place for place, name in enumerate(classes)}
    index[None] = UNKNOWN
    return np.array([index.get(name, NEW_CLASS) for name in names], np.int64)


def _charge(limit: Limit, mean: Mean, choice: Choice, truths: Ints) -> tuple[Floats, Bools]:
    """The loss (n,) of each answer on a part of a class that the model has, and if it counts."""
    counts = mean.among[truths]
    if limit.rate.per is not None:
        counts &= limit.menu.losses(limit.rate.per.charges, choice, truths) > 0.5
    return limit.menu.losses(mean.charges, choice, truths) * counts, counts


def _stand_ins(menu: Menu, mean: Mean, answers: Bools) -> Ints:
    """(n,) the class as which a part of a new class is charged, for each answer (n, N).

    Of the classes that the answer does not hold, it is the one for which that answer is worst. So
    no charge is new to the rate, and every bound that rests on the rate's range stays as it is.

    A rate on some classes counts the part only where it is then a wrong answer. Were the held ones
    counted too, they would thin out the faults of the classes that the rate is on.
    """
    charged = charges_by_class(menu, mean.charges, menu.fold(answers))
    charged[answers | ~mean.among] = -np.inf
    worst: Ints = charged.argmax(axis=1)
    if mean.among.all():
        return worst
    is_fault = mean.counts_errors & answers.any(axis=1) & (charged.max(axis=1) > 0)
    return np.where(is_fault, worst, mean.among.argmin())
