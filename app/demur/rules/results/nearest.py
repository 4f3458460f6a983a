"""The policy nearest to a refused one that should be accepted, chosen on the tune rows."""

import math

import numpy as np
from scipy.special import betaln, softmax

from demur.arrays import Bools, Floats
from demur.rules.certify.bounds import tightest_limit, upper_bound
from demur.rules.certify.path import PathBuilder
from demur.rules.certify.performance import LabelledSample, Performance
from demur.rules.certify.sequence import Stop
from demur.rules.certify.tightest_limits import faultless_limit
from demur.rules.policy.fields import LARGEST
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import as_written
from demur.rules.policy.wording import percent, series
from demur.rules.problem.problem import Problem
from demur.rules.results.results import Accepted, Refusal, Solution
from demur.rules.search.conflicts import conflict, without
from demur.rules.search.reference import Found, Search

SAFETY = 2.0  # Of each certified limit, so that the policy passes better than nine times in ten.
# Higher than nine in ten, since the aim that looks best on the tune rows is partly lucky.
_LABELS_CHANCE = 0.99
# Where to aim a `label_error`, as a share of its rate under no limit.
_AIMS = (1.0, 0.75, 0.55, 0.4, 0.27, 0.15, 0.07, 0.02)


def propose(builder: PathBuilder) -> Policy | None:
    """Loosen the limits in conflict by one factor, as little as leaves a rule with a margin.

    Then give every limit what that rule needs. None if a `fixed` limit would have to give way.
    """
    problem = builder.search.reference.problem
    needs = _options(builder)
    if not needs:
        return None
    policy, scale = problem.policy, _strides(problem.limits)
    least = min(needs, key=lambda need: float((need / scale).sum()))
    for index in np.flatnonzero(least > problem.limits).tolist():
        most = 1 if policy.constraints[index].is_share else LARGEST
        policy = policy.with_limit(index, min(_rounded_up(least[index]), most))
    return None if policy == problem.policy else policy


def _options(builder: PathBuilder) -> list[Floats]:
    """The limits (K,) that each of some safe rules needs.

    A lower `label_error` leaves fewer labels to test it on, so the rule that needs least lies
    somewhere between the most careful and the freest.
    """
    reference, free = builder.search.reference, builder.unconstrained()
    problem = reference.problem
    ratios = ~reference.is_plain & problem.tested & ~_fixed(problem)
    shares = _AIMS if ratios.any() else (1.0,)
    aims = [np.where(ratios, 1.001 * share * free.found.rates, np.nan) for share in shares]
    tried = [(aim, need) for aim in aims if (need := _needs(builder, free, aim)) is not None]
    needs = [need for _, need in tried]
    if needs and ratios.sum() > 1:  # Each at the aim that suited it best.
        best = np.array([tried[at][0][index] for index, at in enumerate(np.argmin(needs, axis=0))])
        if (need := _needs(builder, free, best)) is not None:
            needs.append(need)
    return needs


def _needs(builder: PathBuilder, near: Stop, aims: Floats) -> Floats | None:
    """The limits (K,) that a safe rule needs. It is solved for the `aims` (K,) but NaNs."""
    problem = builder.search.reference.problem
    fixed, is_aimed = _fixed(problem), ~np.isnan(aims)
    # The second time, with the bias seen near the answer.
    for _ in range(1 if is_aimed.all() else 2):
        targets = builder.targets(near, np.full(len(fixed), SAFETY))
        found = _loosened(builder.search, np.where(is_aimed, aims, targets), fixed)
        if found is None:
            return None
        near = builder.stop(found)
    needs = near.found.rates.copy()
    confidence = problem.policy.confidence
    certify = LabelledSample(problem, problem.evidence.certify)  # Only its counts are read.
    for index, estimate in near.estimates.items():
        needs[index] = estimate.limit_for(SAFETY, confidence)
        if estimate.is_share:
            rate = problem.rates[index]
            least = faultless_limit(problem.evidence, rate.among, confidence)
            if rate.scope is not None:
                units = certify.units(rate.among, rate.scope)
                least = max(least, tightest_limit(units, confidence))
            needs[index] = max(needs[index], least)
        if is_aimed[index] and estimate.is_binomial:
            needs[index] = max(needs[index], _by_labels(problem, near, index))
    return np.where(fixed, problem.limits, np.maximum(needs, problem.limits))


def _by_labels(problem: Problem, stop: Stop, index: int) -> float:
    """The limit that a `label_error` needs if only the tune labels are believed.

    The aim that needs least is often the one where the posterior is too sure. The faults to expect
    on the certify rows are beta-binomial, under Jeffreys' prior.
    """
    rate = problem.rates[index]
    measured = Performance(LabelledSample(problem, problem.evidence.tune), stop.found.rule)
    faults, seen = measured.count(rate.means[0]), measured.units(rate)
    rows = math.floor(stop.estimates[index].units)
    counts, wrong, right = np.arange(rows + 1), faults + 0.5, seen - faults + 0.5
    log_odds = betaln(counts + wrong, rows - counts + right) - betaln(counts + 1, rows - counts + 1)
    most = int(np.searchsorted(softmax(log_odds).cumsum(), _LABELS_CHANCE))
    return upper_bound(most, rows, problem.policy.confidence)


def _fixed(problem: Problem) -> Bools:
    return np.array([constraint.fixed for constraint in problem.policy.constraints], bool)


def _strides(limits: Floats) -> Floats:
    """What counts as loosening each limit by as much again."""
    return np.maximum(np.abs(limits), 0.01)


def _loosened(search: Search, limits: Floats, fixed: Bools) -> Found | None:
    leeway = 0.02 * np.abs(limits)
    loose: list[int] = []
    while (found := search.find(without(limits, loose), leeway)) is None:
        more = [index for index in conflict(search, without(limits, loose)) if not fixed[index]]
        if not more:
            return None
        loose += more
    if not loose:
        return found

    stride = np.zeros(len(limits))
    stride[loose] = _strides(search.reference.problem.limits[loose])
    low, high = 0.0, float(((found.rates - limits)[loose] / stride[loose]).max())
    while high - low > 0.02 * (1 + low):
        middle = math.sqrt((1 + low) * (1 + high)) - 1
        closer = search.find(limits + middle * stride, leeway)
        found, low, high = (found, middle, high) if closer is None else (closer, low, middle)
    return found


def _rounded_up(limit: float) -> float:
    """To two figures, or to two decimals from 1 up, with a hair's breadth to spare."""
    digits = max(2, 1 - math.floor(math.log10(max(abs(limit), 1e-6))))
    scale = 10.0**digits
    return round(math.ceil((limit + 1e-3 * abs(limit)) * scale) / scale, digits)


def without_nearest(refusal: Refusal, asked: Policy) -> Refusal:
    fixed = [str(each.name) for each in as_written(asked).constraints if each.fixed]
    which = f"leaves {series(fixed)} fixed" if fixed else "these rows bear out"
    return refusal.adding(f"No nearby policy was found that {which}.")


def with_nearest(
    refusal: Refusal, asked: Policy, loosened: Policy, tried: Accepted | Refusal
) -> Refusal:
    """`tried` is what became of `loosened`.

    There is no second try: to loosen until a test passes would be to choose on the certify rows.
    """
    pairs = zip(as_written(asked).constraints, as_written(loosened).constraints, strict=True)
    changes = series([f"{new.name} to {new.max:g}" for old, new in pairs if new.max != old.max])
    if isinstance(tried, Refusal) or tried.result.doubtful:
        return refusal.adding(
            f"No nearby policy is offered: it was not enough to loosen {changes}."
        )
    review = percent(round(1 - tried.result.shares.label, 3))
    error = percent(round(tried.result.error, 3))
    if isinstance(tried, Solution):
        effect = f"It sends {review} of all rows to review, and answers {error} wrongly."
    else:
        effect = (
            f"It is untested, and may still be refused. By the forecast it sends {review} of all "
            f"rows to review, and answers {error} wrongly."
        )
    return refusal.adding(
        f"`nearest` loosens {changes}. {effect}",
        nearest=tried.policy,
        nearest_tested=isinstance(tried, Solution),
    )
