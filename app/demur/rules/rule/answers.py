"""Apply a rule to scored rows."""

from dataclasses import dataclass, replace

from demur.arrays import Bools, Floats, Ints
from demur.model.scoring.scores import Scores
from demur.rules.rule.menu import Option
from demur.rules.rule.rule import Rule


@dataclass(frozen=True)
class Answers:
    """The answers to n rows.

    kind           (n,) indices into KINDS
    members        (n, N) the classes in each answer; none for a reject
    novel          (n,) rejected as unlike the training rows
    probabilities  (n, N) the rule's posterior, under the policy's priors
    screened       (n,) rejected because a running limit screens
    """

    kind: Ints
    members: Bools
    novel: Bools
    probabilities: Floats
    screened: Bools


def decide(rule: Rule, scores: Scores) -> Answers:
    kind, members = rule.menu.unfold(rule.choose(scores))
    probabilities = scores.posteriors[rule.posterior]
    if (rule.prior_ratio != 1).any():  # Otherwise they stay equal to the last bit, and log smaller.
        joint = probabilities * rule.prior_ratio
        probabilities = joint / joint.sum(axis=1, keepdims=True)
    return Answers(kind, members, rule.novel(scores), probabilities, rule.screened(scores))


def best_options(rule: Rule, scores: Scores, count: int = 3) -> list[list[Option]]:
    """Each row's cheapest answers by Lagrangian cost, with one subset at most of each size.

    The novelty gate and a criterion overrule these costs, and are not reflected in them.
    """
    best, cells = [], None if rule.cells is None else rule.cells.of(scores)
    unlikely = rule.unlikely(scores.posteriors[rule.posterior])
    for row, posterior in enumerate(scores.posteriors[rule.posterior]):
        weights = rule.weights if cells is None else rule.weights[:, cells[row]]
        scale = rule.cost_unit / float(posterior @ rule.prior_ratio)
        options = rule.menu.options(
            weights, posterior, count, None if unlikely is None else unlikely[row]
        )
        options.sort(key=lambda option: round(option.cost, 9))
        best.append([replace(option, cost=option.cost * scale) for option in options[:count]])
    return best
