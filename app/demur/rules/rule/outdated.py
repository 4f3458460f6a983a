"""The labels that a rule of an earlier release gives, and that none would be solved to give today.

A stored rule is served as it is, so that its decisions replay and its certificate stays true.
"""

import numpy as np

from demur.arrays import Bools
from demur.model.scoring.scores import Scores
from demur.rules.policy.policy import Policy
from demur.rules.rule.menu import LABEL
from demur.rules.rule.rule import Rule


def misses_uncovered(rule: Rule, policy: Policy) -> bool:
    """Whether it answers parts that no certificate covers, though its policy has a gate."""
    return bool(policy.novelty and rule.menu.rejects and not rule.rejects_uncovered)


def outdated_labels(rule: Rule, policy: Policy, scores: Scores) -> tuple[Bools, Bools]:
    """The rows (n,) that get a label though uncovered, and those that get an unlikely one."""
    posterior = scores.posteriors[rule.posterior]
    uncovered = unlikely = np.zeros(len(posterior), bool)
    is_exposed = misses_uncovered(rule, policy)
    is_unpriced = not (rule.likeliest_only or policy.costs.prices_labels)
    if is_exposed or is_unpriced:
        kind, members = rule.menu.unfold(rule.choose(scores))
        if is_exposed and scores.uncovered is not None:
            uncovered = (kind == LABEL) & scores.uncovered
        if is_unpriced:
            given = members & rule.menu.unlikely_labels(posterior * rule.prior_ratio)
            unlikely = (kind == LABEL) & given.any(axis=1)
    return uncovered, unlikely
