"""A rule tried on labelled rows."""

from functools import cached_property

import numpy as np

from demur.arrays import Bools, Floats
from demur.model.evidence import HeldOut
from demur.rules.betting import Strata
from demur.rules.problem import Problem
from demur.rules.rates import Part, Rate
from demur.rules.rule import Rule


class Panel:
    """The tune or the certify rows, as one problem sees them."""

    def __init__(self, problem: Problem, rows: HeldOut) -> None:
        self.problem, self.rows = problem, rows
        self.truth = (rows.labels[:, None] == np.arange(problem.menu.classes)).astype(np.float64)
        self.mass: Floats = np.bincount(rows.labels, minlength=problem.menu.classes) * 1.0

    def units(self, among: Bools) -> int:
        """How many independent rows, or lots, hold one of these classes."""
        if self.rows.lots is None:
            return int(self.mass @ among)
        return len(np.unique(self.rows.lots[among[self.rows.labels]]))

    def is_binomial(self, rate: Rate) -> bool:
        """Whether the rate is a count among rows that are independent and weigh the same."""
        reweighted = self.problem.priors is not None and rate.among.sum() > 1
        return rate.is_share and self.rows.lots is None and not reweighted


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
        lots are not. A lot is one value, the mean of its rows. `label_error` becomes
        P(wrong label) − limit·P(label).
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
        overlap = np.sum([part.among for part in parts], axis=0).max() > 1
        if overlap or self.panel.rows.lots is not None:
            return [self._strata((part,)) for part in parts]
        return [self._strata(parts)]

    def _strata(self, parts: tuple[Part, ...]) -> Strata:
        rows, menu = self.panel.rows, self.rule.menu
        charges, stratum_of = np.zeros_like(parts[0].charges), np.full(menu.classes, -1)
        for index, part in enumerate(parts):
            charges[:, part.among], stratum_of[part.among] = part.charges[:, part.among], index
        worst = menu.extremes(charges)[1]
        tops = np.array([worst[part.among].max() for part in parts])
        inside = stratum_of[rows.labels] >= 0
        values = menu.losses(charges, self._choice, rows.labels)[inside]
        if rows.lots is None:
            return Strata(values, stratum_of[rows.labels[inside]], tops)
        _, lot = np.unique(rows.lots[inside], return_inverse=True)
        means = np.bincount(lot, values) / np.bincount(lot)
        return Strata(means, np.zeros(len(means), np.int64), tops)
