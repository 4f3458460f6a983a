"""What inspections found."""

import asyncio
from typing import Annotated

from fastapi import Query, Request, Response

from demur.api.idempotency import Idempotent
from demur.api.outcome_schemas import OutcomePage, Outcomes, Poll
from demur.api.problems import documented
from demur.api.routing import Author, CurrentLine, answer, is_table, new_router, own_body
from demur.ledger import outcomes
from demur.service.inspections import outcome_document, record_outcomes

router = new_router("outcomes")


@router.post(
    "/outcomes",
    response_model=Outcomes,
    responses=documented(404, 409, 413),
    openapi_extra=own_body("Inspections", "text/csv"),
)
async def post_outcomes(
    request: Request, line: CurrentLine, author: Author, claim: Idempotent
) -> Response:
    """Record the true class of some decisions: all of them, or none.

    Another class for the same decision is a correction. A table has the columns `id` or `ref`,
    `class`, and `by` if it says who found so.
    """
    given = line.database, line.settings, await request.body(), author, claim
    return answer(await asyncio.to_thread(record_outcomes, *given, is_table=is_table(request)))


@router.get("/outcomes", response_model=OutcomePage, responses=documented(409))
async def list_outcomes(line: CurrentLine, poll: Annotated[Poll, Query()]) -> Response:
    """Follow the outcomes, corrections included, by their own ids."""
    found, cursor = await poll.page(line.outcomes, outcomes.list_outcomes)
    return answer({"outcomes": list(map(outcome_document, found)), "next": cursor})
