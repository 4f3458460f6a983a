"""How a rule performs on labelled rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.evidence import HeldOut
from demur.rules.certify.betting import Strata, plan_bet
from demur.rules.problem.problem import Problem
from demur.rules.problem.rates import Mean, Rate
from demur.rules.rule.menu import sum_by
from demur.rules.rule.rule import Rule
from demur.rules.rule.sure_rows import RankedRows


class LabelledSample:
    """The tune or the certify rows, as one problem sees them."""

    def __init__(self, problem: Problem, rows: HeldOut) -> None:
        self.problem, self.rows = problem, rows
        self.mass: Floats = np.bincount(rows.labels, minlength=problem.menu.classes).astype(float)
        self._lots: dict[tuple[bytes, bytes | None], tuple[Ints, Ints]] = {}
        self._readers: dict[Rate, Callable[[Floats], float | None]] = {}

    @cached_property
    def truth(self) -> Floats:
        """The labels, one-hot (n, N)."""
        return np.eye(len(self.mass))[self.rows.labels]

    @cached_property
    def ranked(self) -> RankedRows:
        return RankedRows(self.rows.scores, self.truth)

    @cached_property
    def tune(self) -> "LabelledSample":
        """The same problem's tune rows."""
        return LabelledSample(self.problem, self.problem.evidence.tune)

    @cached_property
    def _cells(self) -> Ints:
        assert self.problem.cells
        return self.problem.cells.of(self.rows.scores)

    @cached_property
    def _cell_mass(self) -> Floats:
        assert self.problem.cells
        return sum_by(self._cells, self.truth, self.problem.cells.count)

    def mass_in(self, scope: Bools | None) -> Floats:
        """The rows (N,) of each class, in these cells or in all."""
        return self.mass if scope is None else scope @ self._cell_mass

    def inside(self, among: Bools, scope: Bools | None) -> Bools:
        """The rows (n,) of these classes, in these cells or in all."""
        inside: Bools = among[self.rows.labels]
        return inside if scope is None else inside & scope[self._cells]

    def read(self, rate: Rate, tally: Floats) -> float | None:
        """The rate in a tally of these rows."""
        if rate not in self._readers:
            self._readers[rate] = rate.reader(self.mass_in(rate.scope), self.problem.priors)
        return self._readers[rate](tally)

    def units(self, among: Bools, scope: Bools | None = None) -> int:
        """How many independent rows, or lots, hold one of these classes."""
        if self.rows.lots is None:
            return int(self.mass_in(scope) @ among)
        return len(self.lots(among, scope)[1])

    def lots(self, among: Bools, scope: Bools | None) -> tuple[Ints, Ints]:
        """For the rows of these classes, each one's lot, numbered without gaps, and the sizes."""
        assert self.rows.lots is not None
        key = among.tobytes(), None if scope is None else scope.tobytes()
        if key not in self._lots:
            lots = np.unique(self.rows.lots[self.inside(among, scope)], return_inverse=True)[1]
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


class Performance:
    def __init__(self, sample: LabelledSample, rule: Rule) -> None:
        self.sample, self.problem, self.rule = sample, sample.problem, rule
        self._answered = sample.ranked.answer(rule)
        self._lot_means: dict[Mean, tuple[Floats, Floats]] = {}

    def observed(self, rate: Rate) -> float | None:
        return self.sample.read(rate, self._tally(rate.scope))

    def count(self, mean: Mean) -> int:
        """How many rows one mean of a share counts."""
        return round(np.vdot(mean.counted, self._tally(mean.scope)))

    def _tally(self, scope: Bools | None) -> Floats:
        """(F, N) in these cells, or in all."""
        tally = self._answered.tally
        if tally.ndim == 2:
            return tally
        return tally.sum(axis=1) if scope is None else scope @ tally

    def units(self, rate: Rate) -> int:
        """The rows, or lots, in the rate's denominator."""
        if rate.per is not None and self.sample.rows.lots is None:
            return self.count(rate.per)
        return self.sample.units(rate.among, rate.scope)

    def variance(self, rate: Rate, limit: float) -> float:
        """Of the observed rate. That of a ratio depends on the `limit` that it is held against."""
        variance = sum(
            plan_bet(each, each.sizes, 0.1).variance for each in self.strata(rate, limit)
        )
        return variance / self.denominator(rate) ** 2

    def denominator(self, rate: Rate) -> float:
        """The share of its rows that a ratio counts, kept away from 0. For other rates it is 1."""
        return 1.0 if rate.per is None else max(self.observed(Rate((rate.per,))) or 0, 1e-3)

    def strata(self, rate: Rate, limit: float) -> list[Strata]:
        """The rate as sums of means, each over independent values, to be bounded one by one.

        Rows of different classes are independent, so they make one sum. Means that share rows or
        lots are not. `label_error` becomes P(wrong label) − limit·P(label).
        """
        means = rate.means
        if rate.per is not None:
            means = (replace(rate.per, charges=means[0].charges - limit * rate.per.charges),)
        priors = self.problem.priors
        if priors is not None:
            weighed = sum(
                mean.charges * mean.among * priors / (priors @ mean.among) for mean in means
            )
            singles = np.eye(len(priors), dtype=bool)[rate.among]
            means = tuple(Mean(np.asarray(weighed), among, scope=rate.scope) for among in singles)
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
        inside = self.sample.inside(stratum_of >= 0, means[0].scope)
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
        lots, sizes = self.sample.lots(mean.among, mean.scope)
        if mean not in self._lot_means:
            rows = self._by_row((mean,))
            sums = np.bincount(lots, rows.values, len(sizes))
            self._lot_means[mean] = sums / sizes, rows.tops
        means, tops = self._lot_means[mean]
        stratum = np.zeros(len(sizes), np.int64)
        if pivot is None:
            return Strata(means, stratum, tops)
        _, tune = self.sample.tune.lots(mean.among, mean.scope)
        typical = tune.sum() / len(tune) if len(tune) else 1
        largest = max(sizes.max(initial=1), tune.max(initial=1))
        tops = pivot + np.maximum(tops - pivot, 0) * largest / typical
        return Strata(pivot + (means - pivot) * sizes / typical, stratum, tops)
