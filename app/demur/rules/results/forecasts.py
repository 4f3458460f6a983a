"""The range of a forecast, and forecasts along a frontier."""

import math
from collections.abc import Sequence

from demur.rules.certify.performance import Performance
from demur.rules.problem.rates import Rate
from demur.rules.results.results import ForecastRange, Interval, Result

_ERRORS = 1.645  # Standard errors each way, for nine times in ten.


def forecast_range(likely: Performance, others: Sequence[Performance]) -> ForecastRange:
    """Where the certified figures should fall, from rules tried on the tune rows.

    They are unsure for two independent reasons: the tests may end at one of the `others`, and both
    the tune and the certify rows are samples.
    """
    problem = likely.problem
    evidence, audit = problem.evidence, problem.policy.audit
    both_samples = 1 + evidence.tune.count_units() / max(evidence.certify.count_units(), 1)

    def interval(*rates: Rate) -> tuple[float, float]:
        middle, *rest = (sum(t.observed(rate) or 0 for rate in rates) for t in (likely, *others))
        variance = sum(likely.variance(rate, 0) for rate in rates)
        noise = _ERRORS * math.sqrt(variance * both_samples)
        below, above = middle - min([middle, *rest]), max([middle, *rest]) - middle
        low = middle - math.hypot(below, noise)
        return (max(low, 0) if middle >= 0 else low), middle + math.hypot(above, noise)

    error, subset, reject = problem.counted.values()
    cost, wrong, review = interval(problem.cost), interval(error), interval(subset, reject)
    least, most = (audit + min(share, 1) * (1 - audit) for share in review)
    return ForecastRange(
        cost=Interval(low=cost[0], high=cost[1]),
        error=Interval(low=wrong[0], high=min(wrong[1], 1)),
        workload=Interval(low=least, high=most),
    )


def monotone(limits: Sequence[float], forecasts: Sequence[Result | None]) -> list[Result | None]:
    """Forecasts for several values of one limit, so that a looser one never costs more.

    A rule that keeps a limit keeps a looser one too. So where the noise of the tune labels makes
    the looser forecast the dearer, it gets the tighter one's figures. A doubtful forecast, or one
    that the line contradicts, neither gives nor takes.
    """
    results, cheapest = list(forecasts), None
    for index in sorted(range(len(limits)), key=limits.__getitem__):
        result = results[index]
        if result is None or result.doubtful or any(c.contradicted for c in result.constraints):
            continue
        if cheapest is None or result.cost <= cheapest.cost:
            cheapest = result
            continue
        constraints = [
            tighter.model_copy(update={"name": own.name, "says": own.says, "max": own.max})
            for tighter, own in zip(cheapest.constraints, result.constraints, strict=True)
        ]
        changes = {"constraints": constraints, "solve_ms": result.solve_ms}
        results[index] = cheapest.model_copy(update=changes)
    return results
