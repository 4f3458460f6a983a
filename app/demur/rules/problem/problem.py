"""A policy checked against a model and put into numbers."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.errors import InvalidInput
from demur.model.evidence import Evidence
from demur.model.scoring.scores import Scores
from demur.rules.policy.class_index import ClassIndex
from demur.rules.policy.constraint import LinearRate
from demur.rules.policy.fields import listed
from demur.rules.policy.policy import Policy
from demur.rules.problem.compiler import Compiler
from demur.rules.problem.guarantees import evidence_for
from demur.rules.problem.rates import Rate
from demur.rules.rule.cells import Cells
from demur.rules.rule.listed_menu import ListedMenu
from demur.rules.rule.ranked_menu import RankedMenu


@dataclass(frozen=True)
class Problem:
    """`counted` holds the rates `error`, `subset` and `reject`, which every result reports.

    Under limits on segments, `policy` is spread, and there are `cells`.
    """

    policy: Policy
    evidence: Evidence
    menu: RankedMenu | ListedMenu
    cost: Rate
    rates: tuple[Rate, ...]
    counted: dict[LinearRate, Rate]
    priors: Floats | None
    cells: Cells | None = None

    def inside(self, rate: Rate, scores: Scores) -> Bools:
        """(n,) the rows that are in the segments which the rate is on."""
        if rate.scope is None or self.cells is None:
            return np.ones(len(next(iter(scores.posteriors.values()))), bool)
        return rate.scope[self.cells.of(scores)]

    @cached_property
    def names(self) -> list[str]:
        return [constraint.name or "" for constraint in self.policy.constraints]

    @cached_property
    def limits(self) -> Floats:
        return np.array([constraint.max for constraint in self.policy.constraints], np.float64)

    @cached_property
    def tested(self) -> Bools:
        """(K,) the limits that a rule must pass a test of before it is issued."""
        return np.array(list(map(self.policy.is_tested, self.policy.constraints)), bool)

    @cached_property
    def prior_ratio(self) -> Floats:
        shares = self.evidence.class_shares
        return np.ones(len(shares)) if self.priors is None else self.priors / shares

    @property
    def has_gate(self) -> bool:
        return bool(self.policy.novelty and self.menu.rejects)

    @cached_property
    def priced(self) -> Ints | None:
        """Where only some confusions have a price, their places in a matrix of class by label."""
        if not (self.policy.costs.prices_only_confusions and self.menu.rejects):
            return None
        classes = ClassIndex(self.evidence.classes)
        is_priced = np.zeros((len(classes),) * 2, bool)
        for each in self.policy.costs.confusions:
            truths, labels = classes.known(listed(each.of)), classes.known(listed(each.said))
            is_priced[np.ix_(truths, labels)] = True
        return np.flatnonzero(is_priced)

    @property
    def likeliest_only(self) -> bool:
        return self.priced is not None or not self.policy.costs.prices_labels

    @cached_property
    def novel_above(self) -> float | None:
        """A new ordinary row is among the k least dense of n + 1 with probability k / (n + 1).

        k is at least 1, so that a row beyond every tune row is always rejected.
        """
        tune = self.evidence.tune
        if not self.has_gate or tune.scores.novelty is None:
            return None
        rows = len(tune.labels)
        return 1 - (max(1, math.floor(self.policy.novelty * (rows + 1))) - 0.5) / rows


def compile_policy(policy: Policy, evidence: Evidence) -> Problem:
    """Raises InvalidInput, with the field, for whatever in the policy does not fit the model."""
    _check_scores(policy, evidence)
    compiler = Compiler(policy, evidence.classes, evidence.segments)
    return Problem(
        compiler.policy,
        evidence_for(compiler.stated, evidence),
        compiler.menu,
        compiler.cost(),
        compiler.rates(),
        {name: compiler.overall(name) for name in ("error", "subset", "reject")},
        compiler.priors(),
        compiler.cells,
    )


def _check_scores(policy: Policy, evidence: Evidence) -> None:
    scores = evidence.tune.scores
    for field, wanted, known in (
        ("posterior", policy.posterior, list(scores.posteriors)),
        ("criterion", policy.criterion, list(scores.criteria)),
    ):
        if wanted is not None and wanted not in known:
            raise InvalidInput(
                f"{field}: this model cannot give {wanted!r}. "
                f"It has: {', '.join(known) or 'none'}.",
                field=field,
            )
