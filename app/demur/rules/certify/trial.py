"""A rule tried on labelled rows."""

from functools import cached_property

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.evidence import HeldOut
from demur.rules.certify.betting import Strata
from demur.rules.problem.problem import Problem
from demur.rules.problem.rates import Mean, Rate
from demur.rules.rule.rule import Rule


class LabelledSample:
    """The tune or the certify rows, as one problem sees them."""

    def __init__(self, problem: Problem, rows: HeldOut) -> None:
        self.problem, self.rows = problem, rows
        self.mass: Floats = np.bincount(rows.labels, minlength=problem.menu.classes).astype(float)

    @cached_property
    def truth(self) -> Floats:
        """The labels, one-hot (n, N)."""
        return np.eye(len(self.mass))[self.rows.labels]

    def units(self, among: Bools) -> int:
        """How many independent rows, or lots, hold one of these classes."""
        return int(self.mass @ among) if self.rows.lots is None else len(self.lot_sizes(among))

    def lot_of(self, among: Bools) -> Ints:
        """For each row of these classes, its lot, numbered from 0 without gaps."""
        assert self.rows.lots is not None
        return np.unique(self.rows.lots[among[self.rows.labels]], return_inverse=True)[1]

    def lot_sizes(self, among: Bools) -> Ints:
        return np.bincount(self.lot_of(among))

    def averages_lots(self, rate: Rate) -> bool:
        """Whether each lot weighs the same in a bound, as it must where denominators differ."""
        return self.rows.lots is not None and (len(rate.means) > 1 or self._is_reweighted(rate))

    def is_binomial(self, rate: Rate) -> bool:
        """Whether the rate is a count among rows that are independent and weigh the same."""
        return rate.is_share and self.rows.lots is None and not self._is_reweighted(rate)

    def _is_reweighted(self, rate: Rate) -> bool:
        return self.problem.priors is not None and bool(rate.among.sum() > 1)


class Trial:
    def __init__(self, sample: LabelledSample, rule: Rule) -> None:
        self.sample, self.rule = sample, rule
        self._choice = rule.choose(sample.rows.scores)

    @cached_property
    def _tally(self) -> Floats:
        return self.rule.menu.tally(self._choice, self.sample.truth)

    def observed(self, rate: Rate) -> float | None:
        return rate.value(self._tally, self.sample.mass, self.sample.problem.priors)

    def count(self, mean: Mean) -> int:
        """How many rows one mean of a share counts."""
        return round(np.vdot(mean.charges * mean.among, self._tally))

    def units(self, rate: Rate) -> int:
        """The rows, or lots, in the rate's denominator."""
        if rate.per is not None and self.sample.rows.lots is None:
            return self.count(rate.per)
        return self.sample.units(rate.among)

    def strata(self, rate: Rate, limit: float) -> list[Strata]:
        """The rate as sums of means, each over independent values, to be bounded one by one.

        Rows of different classes are independent, so they make one sum. Means that share rows or
        lots are not. `label_error` becomes P(wrong label) − limit·P(label).
        """
        means = rate.means
        if rate.per is not None:
            means = (Mean(means[0].charges - limit * rate.per.charges, rate.per.among),)
        priors = self.sample.problem.priors
        if priors is not None:
            weighed = sum(
                mean.charges * mean.among * priors / (priors @ mean.among) for mean in means
            )
            singles = np.eye(len(priors), dtype=bool)[rate.among]
            means = tuple(Mean(np.asarray(weighed), among) for among in singles)
        if self.sample.rows.lots is not None:
            pivot = None if self.sample.averages_lots(rate) else 0 if rate.per else limit
            return [self._by_lot(mean, pivot) for mean in means]
        if np.sum([mean.among for mean in means], axis=0).max() > 1:
            return [self._by_row((mean,)) for mean in means]
        return [self._by_row(means)]

    def _by_row(self, means: tuple[Mean, ...]) -> Strata:
        labels, menu = self.sample.rows.labels, self.rule.menu
        charges, stratum_of = np.zeros_like(means[0].charges), np.full(menu.classes, -1)
        for index, mean in enumerate(means):
            charges[:, mean.among], stratum_of[mean.among] = mean.charges[:, mean.among], index
        worst = menu.extremes(charges)[1]
        inside = stratum_of[labels] >= 0
        return Strata(
            menu.losses(charges, self._choice, labels)[inside],
            stratum_of[labels[inside]],
            np.array([worst[mean.among].max() for mean in means]),
        )

    def _by_lot(self, mean: Mean, pivot: float | None) -> Strata:
        """One value a lot: the mean of its rows, moved from `pivot` in proportion to its size.

        The values' mean is then below the pivot exactly when the mean over rows is. Their top
        takes it that no lot is larger than the largest held out.
        """
        rows, sizes = self._by_row((mean,)), self.sample.lot_sizes(mean.among)
        means = np.bincount(self.sample.lot_of(mean.among), rows.values, len(sizes)) / sizes
        stratum = np.zeros(len(sizes), np.int64)
        if pivot is None:
            return Strata(means, stratum, rows.tops)
        problem = self.sample.problem
        tune = LabelledSample(problem, problem.evidence.tune).lot_sizes(mean.among)
        typical = tune.mean() if len(tune) else 1
        largest = max(sizes.max(initial=1), tune.max(initial=1))
        tops = pivot + np.maximum(rows.tops - pivot, 0) * largest / typical
        return Strata(pivot + (means - pivot) * sizes / typical, stratum, tops)
