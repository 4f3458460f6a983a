"""A problem on its reference sample, where costs and rates are expectations under the posterior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from demur.arrays import Bools, Floats
from demur.model.scoring.scores import Scores
from demur.rules.problem.problem import Problem
from demur.rules.problem.rates import Mean, Rate
from demur.rules.rule.menu import DOUBT, row_maxima, sum_by
from demur.rules.rule.rule import Rule
from demur.rules.rule.sure_rows import RankedRows

NO_LIMIT = 1e12
# A posterior is never quite 0, so an expected share this small stands for "none".
LEAST_SHARE = 1e-7
# Above the relative error of a posterior that float32 networks gave.
NOISE = 2e-5
_DOUBT_CHARGE = 1e-3
_ALIKE_FOR_SUBSET_AND_REJECT = {"error", "confusion", "label_error", "review", "workload"}


@dataclass(frozen=True)
class Found:
    """A rule with its expected cost, in the policy's units, and its expected rates (K,)."""

    rule: Rule
    cost: float
    rates: Floats


class Search(Protocol):
    """A family of rules, in which to look for the cheapest that keeps some limits."""

    reference: "Reference"

    def find(self, limits: Floats, leeway: Floats | None = None) -> Found | None:
        """A rule within `limits` (K,), which may leave `leeway` (K,) of each unused."""

    def is_possible(self, limits: Floats) -> bool:
        """Whether any rule keeps the limits, even one that answers at random."""


class Reference:
    """The linear functions that turn a flattened tally into a cost and K rates.

    A rate is `numerators @ tally` over `denominators @ tally + is_plain`, which is 1 for every rate
    but `label_error`.
    """

    def __init__(self, problem: Problem) -> None:
        policy, evidence = problem.policy, problem.evidence
        self.problem = problem
        self.scores = evidence.tune.scores
        needs_real_rows = policy.criterion or problem.cells  # A draw has no criteria or segment.
        if policy.posterior == "mixture" and not needs_real_rows and evidence.draws is not None:
            self.scores = _with_uncovered(evidence.draws, evidence.tune.scores.uncovered)
        elif evidence.recent and not policy.criterion:
            self.scores = evidence.recent
        self.posterior = self.scores.posteriors[policy.posterior]
        self._ranked = RankedRows(self.scores, self.posterior)
        mass = np.maximum(np.ones(len(self.posterior)) @ self.posterior, 1e-6)
        self.cell_mass = mass[None]
        if cells := problem.cells:
            self.cell_mass = sum_by(cells.of(self.scores), self.posterior, cells.count)

        def coefficients(rate: Rate | Mean) -> Floats:
            own = mass if rate.scope is None else np.maximum(rate.scope @ self.cell_mass, 1e-6)
            priors = None if problem.priors is None else own * problem.prior_ratio
            each = rate.coefficients(own, priors)
            if cells is None:
                return each
            scope = np.ones(cells.count) if rate.scope is None else rate.scope
            return each[:, None] * scope[:, None]

        charges = problem.cost.means[0].charges
        costs = np.abs(charges[charges != 0])
        unit = float(np.median(costs)) if costs.size else 1.0
        self.rows = len(self.posterior)
        self.ceiling = float(problem.menu.extremes(charges)[1].max()) / unit
        cost = coefficients(problem.cost) / unit
        self.cost = cost.ravel()

        size = (len(problem.rates), cost.size)
        self.numerators, self.denominators = np.zeros(size), np.zeros(size)
        for index, rate in enumerate(problem.rates):
            self.numerators[index] = coefficients(rate).ravel()
            if rate.per is not None:
                self.denominators[index] = coefficients(rate.per).ravel()
        self.is_plain: Bools = np.array([rate.per is None for rate in problem.rates], bool)
        self._is_share: Bools = np.array([rate.is_share for rate in problem.rates], bool)
        self._tops = np.ones(len(problem.rates))  # No ratio can be higher.
        for index in np.flatnonzero(~self.is_plain & ~self._is_share).tolist():
            [mean] = problem.rates[index].means
            self._tops[index] = problem.menu.extremes(mean.counted)[1].max(initial=0)

        # What the search minimises: the cost, and doubt where a limit sets subsets against rejects.
        objective = cost.copy()
        if problem.menu.rejects and any(
            constraint.rate not in _ALIKE_FOR_SUBSET_AND_REJECT for constraint in policy.constraints
        ):
            objective[DOUBT] = _DOUBT_CHARGE * problem.prior_ratio / (mass @ problem.prior_ratio)
        self.objective = objective.ravel()
        self.scale = float(mass @ problem.prior_ratio)
        self.unconstrained = Rule(
            menu=problem.menu,
            weights=objective * self.scale,
            multipliers=np.zeros(len(problem.rates)),
            cost_unit=unit,
            posterior=policy.posterior,
            prior_ratio=problem.prior_ratio,
            novel_above=problem.novel_above,
            criterion=policy.criterion,
            rejects_uncovered=problem.has_gate,
            cells=problem.cells,
            likeliest_only=problem.likeliest_only,
            priced=problem.priced,
        )

    def linear(self, limits: Floats) -> tuple[Floats, Floats]:
        """α (K, F·N) and γ (K,), such that the limits say α @ tally ≤ γ."""
        limits = self._attainable(limits)
        alpha = self.numerators - np.minimum(limits, self._tops)[:, None] * self.denominators
        return alpha, np.where(self.is_plain | (limits > self._tops), limits, 0.0)

    def rule(self, mu: Floats, alpha: Floats) -> Rule:
        """The rule for multipliers μ (K,), given in units of the typical cost."""
        base = self.unconstrained
        weights = base.weights + self.scale * (mu @ alpha).reshape(base.weights.shape)
        return replace(base, weights=weights, multipliers=mu * base.cost_unit)

    def tally(self, rule: Rule) -> Floats:
        return self._ranked.answer(rule).tally.ravel()

    def found(self, rule: Rule, tally: Floats | None = None) -> Found:
        tally = self.tally(rule) if tally is None else tally
        per = np.maximum(self.denominators @ tally + self.is_plain, 1e-300)
        return Found(rule, float(self.cost @ tally) * rule.cost_unit, self.numerators @ tally / per)

    def keeps(self, rates: Floats, limits: Floats) -> Bools:
        """Whether each set of rates (..., K) is within the limits."""
        return np.asarray((rates <= self._attainable(limits)).all(axis=-1))

    def _attainable(self, limits: Floats) -> Floats:
        """No rule breaks a limit of 1 on a share, though rounding may take its sum past 1."""
        shares = np.maximum(limits, np.where(limits < 1, LEAST_SHARE, 2.0))
        return np.where(self._is_share, shares, limits)

    def is_steady(self, rule: Rule) -> bool:
        """Whether float32 noise in the posteriors would leave the reference rows' answers alone.

        A large sample has some row near every boundary, so one row in 20,000 may change.
        """
        softer, sharper = (rule.choose(scores).option for scores in self._disturbed)
        return int(np.count_nonzero(softer != sharper)) <= self.rows // 20_000

    @cached_property
    def _disturbed(self) -> list[Scores]:
        """The sample with its odds moved a little each way; equal probabilities stay equal."""
        name = self.problem.policy.posterior
        factor = 1 + NOISE * (
            self.posterior + (self.posterior >= row_maxima(self.posterior)[:, None])
        )
        return [
            replace(self.scores, posteriors={name: moved})
            for moved in (self.posterior / factor, self.posterior * factor)
        ]


def _with_uncovered(draws: Scores, tune: Bools | None) -> Scores:
    """No draw has an odd value, so as large a share of them is marked as of the tune rows."""
    if tune is None:
        return draws
    marked = np.arange(len(draws.posteriors["mixture"]) + 1) * int(tune.sum()) // len(tune)
    return replace(draws, uncovered=np.diff(marked) > 0)
