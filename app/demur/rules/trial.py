"""A rule tried on labelled rows."""

from functools import cached_property

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.evidence import HeldOut
from demur.rules.betting import Strata
from demur.rules.problem import Problem
from demur.rules.rates import Part, Rate
from demur.rules.rule import Rule


class Panel:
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
        return self.rows.lots is not None and (len(rate.parts) > 1 or self._is_reweighted(rate))

    def is_binomial(self, rate: Rate) -> bool:
        """Whether the rate is a count among rows that are independent and weigh the same."""
        return rate.is_share and self.rows.lots is None and not self._is_reweighted(rate)

    def _is_reweighted(self, rate: Rate) -> bool:
        return self.problem.priors is not None and bool(rate.among.sum() > 1)


class Trial:
    def __init__(self, panel: Panel, rule: Rule) -> None:
        self.panel, self.rule = panel, rule
        self._choice = rule.choose(panel.rows.scores)

    @cached_property
    def _tally(self) -> Floats:
        return self.rule.menu.tally(self._choice, self.panel.truth)

    def observed(self, rate: Rate) -> float | None:
        return rate.value(self._tally, self.panel.mass, self.panel.problem.priors)

    def count(self, part: Part) -> int:
        """How many rows a part of a share counts."""
        return round(np.vdot(part.charges * part.among, self._tally))

    def units(self, rate: Rate) -> int:
        """The rows, or lots, in the rate's denominator."""
        if rate.per is not None and self.panel.rows.lots is None:
            return self.count(rate.per)
        return self.panel.units(rate.among)

    def samples(self, rate: Rate, limit: float) -> list[Strata]:
        """The rate as sums of means, each over independent values, to be bounded one by one.

        Rows of different classes are independent, so they make one sum. Parts that share rows or
        lots are not. `label_error` becomes P(wrong label) − limit·P(label).
        """
        parts = rate.parts
        if rate.per is not None:
            parts = (Part(parts[0].charges - limit * rate.per.charges, rate.per.among),)
        priors = self.panel.problem.priors
        if priors is not None:
            weighed = sum(
                part.charges * part.among * priors / (priors @ part.among) for part in parts
            )
            singles = np.eye(len(priors), dtype=bool)[rate.among]
            parts = tuple(Part(np.asarray(weighed), among) for among in singles)
        if self.panel.rows.lots is not None:
            pivot = None if self.panel.averages_lots(rate) else 0 if rate.per else limit
            return [self._by_lot(part, pivot) for part in parts]
        if np.sum([part.among for part in parts], axis=0).max() > 1:
            return [self._by_row((part,)) for part in parts]
        return [self._by_row(parts)]

    def _by_row(self, parts: tuple[Part, ...]) -> Strata:
        labels, menu = self.panel.rows.labels, self.rule.menu
        charges, stratum_of = np.zeros_like(parts[0].charges), np.full(menu.classes, -1)
        for index, part in enumerate(parts):
            charges[:, part.among], stratum_of[part.among] = part.charges[:, part.among], index
        worst = menu.extremes(charges)[1]
        inside = stratum_of[labels] >= 0
        return Strata(
            menu.losses(charges, self._choice, labels)[inside],
            stratum_of[labels[inside]],
            np.array([worst[part.among].max() for part in parts]),
        )

    def _by_lot(self, part: Part, pivot: float | None) -> Strata:
        """One value a lot: the mean of its rows, moved from `pivot` in proportion to its size.

        The values' mean is then below the pivot exactly when the mean over rows is. Their top
        takes it that no lot is larger than the largest held out.
        """
        rows, sizes = self._by_row((part,)), self.panel.lot_sizes(part.among)
        means = np.bincount(self.panel.lot_of(part.among), rows.values, len(sizes)) / sizes
        stratum = np.zeros(len(sizes), np.int64)
        if pivot is None:
            return Strata(means, stratum, rows.tops)
        problem = self.panel.problem
        tune = Panel(problem, problem.evidence.tune).lot_sizes(part.among)
        typical = tune.mean() if len(tune) else 1
        largest = max(sizes.max(initial=1), tune.max(initial=1))
        tops = pivot + np.maximum(rows.tops - pivot, 0) * largest / typical
        return Strata(pivot + (means - pivot) * sizes / typical, stratum, tops)
