"""The error budgets of the running limits."""

from typing import Annotated

from fastapi import Query

from demur.api.parameters import CurrentLine
from demur.api.roles import READ
from demur.api.routing import new_router
from demur.service.budget.report import BudgetHistory, BudgetReport
from demur.service.monitor.counts import ChartSpan

router = new_router("monitor")


@router.get("/budget", READ)
async def get_budget(
    line: CurrentLine,
    wait: Annotated[
        float, Query(ge=0, le=60, description="Wait up to so many seconds for `settled`.")
    ] = 0,
) -> BudgetReport:
    """Each running limit's state, balance and allowance."""
    return await line.budget(wait)


@router.get("/budget/history", READ)
def get_budget_history(line: CurrentLine, span: Annotated[ChartSpan, Query()]) -> BudgetHistory:
    """Each running limit's balance over the last `seconds`, for a chart."""
    return line.budgets.history(span.seconds, span.points)
