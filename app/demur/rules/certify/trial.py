"""A rule tried on labelled rows."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.evidence import HeldOut
from demur.rules.certify.betting import Strata
from demur.rules.problem.problem import Problem
from demur.rules.problem.rates import Mean, Rate
from demur.rules.rule.rule import Rule
from demur.rules.rule.screening import ScreenedRows


class LabelledSample:
    """The tune or the certify rows, as one problem sees them."""

    def __init__(self, problem: Problem, rows: HeldOut) -> None:
        self.problem, self.rows = problem, rows
        self.mass: Floats = np.bincount(rows.labels, minlength=problem.menu.classes).astype(float)
        self._lots: dict[bytes, tuple[Ints, Ints]] = {}
        self._readers: dict[Rate, Callable[[Floats], float | None]] = {}

    @cached_property
    def truth(self) -> Floats:
        """The labels, one-hot (n, N)."""
        return np.eye(len(self.mass))[self.rows.labels]

    @cached_property
    def screened(self) -> ScreenedRows:
        return ScreenedRows(self.rows.scores, self.truth)

    @cached_property
    def tune(self) -> "LabelledSample":
        """The same problem's tune rows."""
        return LabelledSample(self.problem, self.problem.evidence.tune)

    def read(self, rate: Rate, tally: Floats) -> float | None:
        """The rate in a tally of these rows."""
        if rate not in self._readers:
            self._readers[rate] = rate.reader(self.mass, self.problem.priors)
        return self._readers[rate](tally)

    def units(self, among: Bools) -> int:
        """How many independent rows, or lots, hold one of these classes."""
        return int(self.mass @ among) if self.rows.lots is None else len(self.lot_sizes(among))

    def lot_of(self, among: Bools) -> Ints:
        """For each row of these classes, its lot, numbered from 0 without gaps."""
        return self._lots_among(among)[0]

    def lot_sizes(self, among: Bools) -> Ints:
        return self._lots_among(among)[1]

    def _lots_among(self, among: Bools) -> tuple[Ints, Ints]:
        assert self.rows.lots is not None
        if (key := among.tobytes()) not in self._lots:
            lots = np.unique(self.rows.lots[among[self.rows.labels]], return_inverse=True)[1]
            self._lots[key] = lots, np.bincount(lots)
        return self._lots[key]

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
        self._answered = sample.screened.answer(rule)
        self._lot_means: dict[Mean, tuple[Floats, Floats]] = {}

    def observed(self, rate: Rate) -> float | None:
        return self.sample.read(rate, self._answered.tally)

    def count(self, mean: Mean) -> int:
        """How many rows one mean of a share counts."""
        return round(np.vdot(mean.counted, self._answered.tally))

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
            menu.losses(charges, self._answered.choice, labels)[inside],
            stratum_of[labels[inside]],
            np.array([worst[mean.among].max() for mean in means]),
        )

    def _by_lot(self, mean: Mean, pivot: float | None) -> Strata:
        """One value a lot: the mean of its rows, moved from `pivot` in proportion to its size.

        The values' mean is then below the pivot exactly when the mean over rows is. Their top
        takes it that no lot is larger than the largest held out.
        """
        sizes = self.sample.lot_sizes(mean.among)
        if mean not in self._lot_means:
            rows = self._by_row((mean,))
            sums = np.bincount(self.sample.lot_of(mean.among), rows.values, len(sizes))
            self._lot_means[mean] = sums / sizes, rows.tops
        means, tops = self._lot_means[mean]
        stratum = np.zeros(len(sizes), np.int64)
        if pivot is None:
            return Strata(means, stratum, tops)
        tune = self.sample.tune.lot_sizes(mean.among)
        typical = tune.sum() / len(tune) if len(tune) else 1
        largest = max(sizes.max(initial=1), tune.max(initial=1))
        tops = pivot + np.maximum(tops - pivot, 0) * largest / typical
        return Strata(pivot + (means - pivot) * sizes / typical, stratum, tops)
