"""How much review each error limit takes, forecast from the tune rows.

No forecast reads a certify row, so a limit read off the frontier can still be
certified afterwards.
"""

import time
from contextlib import suppress
from dataclasses import dataclass

from markupsafe import Markup
from matplotlib.ticker import NullLocator

from demur.errors import SolveTimeout
from demur.model.evidence import Evidence
from demur.reports import charts
from demur.rules.certify.bounds import tightest_limit
from demur.rules.policy.constraint import Constraint, Guarantee
from demur.rules.policy.policy import Policy
from demur.rules.results.forecasts import monotone
from demur.rules.results.results import Refusal, Result, Solution, raise_if_refused
from demur.rules.solver import forecast_policy, solve_policy

_LIMITS = [0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03]
_LIMITS += [0.04, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.75, 0.9]
_SPARE = [0.0075, 0.003, 0.04, 0.015, 0.25, 0.0002, 0.075, 0.03, 0.002, 0.15, 0.4, 0.6, 0.75]
_MOST_POINTS = 10  # Past this many, the spare limits are dropped, in their order.
_MOST_REVIEW = 0.5  # Under the example policy.
_UNTESTED: Guarantee = "estimated"
_SECONDS = 60.0  # For the whole frontier, which only hundreds of classes come near.


@dataclass(frozen=True)
class LimitForecasts:
    """The forecasts for one limit. None where there is no rule, or no certificate is likely."""

    limit: float
    tested: Result | None
    estimated: Result | None


def error_policy(base: Policy, limit: float, guarantee: Guarantee = "certified") -> Policy:
    """The costs and settings of `base`, under one limit on the error."""
    constraint = Constraint.model_validate({"rate": "error", "max": limit, "name": "error"})
    return base.model_copy(
        update={"constraints": [constraint], "guarantee": guarantee, "learn": False}
    )


def tune_error(evidence: Evidence, policy: Policy) -> float:
    """The share of tune rows whose likeliest class is not their own."""
    likeliest = evidence.tune.scores.posteriors[policy.posterior].argmax(axis=1)
    return float((likeliest != evidence.tune.labels).mean())


def candidate_limits(evidence: Evidence, policy: Policy) -> list[float]:
    """Round limits, from the tightest that could be certified to some that need no review."""
    floor = tightest_limit(evidence.certify.count_units(), policy.confidence)
    limits = [limit for limit in _LIMITS if limit >= floor]
    binding = sum(limit < tune_error(evidence, policy) + floor for limit in limits)
    limits = limits[: max(binding + 2, 4)]
    spare = [limit for limit in _SPARE if limit in limits[1:-1]]
    dropped = spare[: max(0, len(limits) - _MOST_POINTS)]
    return [limit for limit in limits if limit not in dropped]


def forecast(evidence: Evidence, policy: Policy, seconds: float = _SECONDS) -> Result | None:
    if seconds <= 0:
        return None
    try:
        output = forecast_policy(evidence, policy, seconds)
    except SolveTimeout:
        return None
    return None if isinstance(output, Refusal) or output.result.doubtful else output.result


def trace(evidence: Evidence, base: Policy) -> list[LimitForecasts]:
    end = time.monotonic() + _SECONDS
    limits = candidate_limits(evidence, base)

    def forecasts(guarantee: Guarantee) -> list[Result | None]:
        policies = (error_policy(base, limit, guarantee) for limit in limits)
        results = [forecast(evidence, policy, end - time.monotonic()) for policy in policies]
        return monotone(limits, results)

    tested = forecasts(evidence.guarantees[0]) if evidence.guarantees else [None] * len(limits)
    points = list(map(LimitForecasts, limits, tested, forecasts("estimated")))
    return points if any(point.tested or point.estimated for point in points) else []


def solve_example(evidence: Evidence) -> Solution:
    """A policy to show a model under, when the user names none.

    It has an error limit that is chosen on the tune rows and tested once; failing that, no limit.
    With no limit a rule gives hardly a subset or a reject, and would show little of the model.
    """
    free = Policy(constraints=[])
    half = tune_error(evidence, free) / 2
    policies = (
        error_policy(free, limit, next(iter(evidence.guarantees), _UNTESTED))
        for limit in candidate_limits(evidence, free)
        if limit >= half
    )
    for policy in policies:
        result = forecast(evidence, policy)
        if result and result.shares.label >= 1 - _MOST_REVIEW:
            with suppress(SolveTimeout):
                if isinstance(solution := solve_policy(evidence, policy), Solution):
                    return solution
            break  # A second try would be a search on the certify rows.
    return raise_if_refused(solve_policy(evidence, free))


def draw(points: list[LimitForecasts], tested: Guarantee) -> Markup:
    figure = charts.new_figure(3.3)
    axes = figure.subplots()
    for field, guarantee, style, colour in (
        ("tested", tested, "o-", charts.BLUE),
        ("estimated", "estimated", "s--", charts.ORANGE),
    ):
        results = {p.limit: result for p in points if (result := getattr(p, field))}
        review = [1 - result.shares.label for result in results.values()]
        if review:
            label = f"if {guarantee}"
            axes.plot(list(results), review, style, color=colour, label=label, clip_on=False)
    axes.set(xscale="log", xlabel="Limit on wrong answers", ylabel="Rows sent to review")
    axes.set_xticks([point.limit for point in points])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylim(0, max(axes.get_ylim()[1], 0.02))
    charts.in_percent(axes.xaxis, axes.yaxis)
    axes.legend(handlelength=3)
    return charts.inline(figure, "The share of rows sent to review, for each error limit")
