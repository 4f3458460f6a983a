"""The review queue, and what its inspectors find."""

import asyncio
from collections.abc import Sequence
from functools import partial
from operator import not_
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field

from demur.api.answers import answer
from demur.api.idempotency import Idempotent
from demur.api.parameters import Author, CurrentLine, Poll
from demur.api.problem_details import documented
from demur.api.queries import is_table
from demur.api.roles import READ, REVIEW
from demur.api.routing import new_router
from demur.ledger.log.outcomes import Outcome
from demur.service.log.new_classes import NewClasses
from demur.service.log.outcome_requests import Inspections
from demur.service.log.outcomes import Outcomes
from demur.service.reviews.claims import Claim, ClaimRequest
from demur.service.reviews.queue import ReviewQueue
from demur.service.reviews.reviews import AgreementStudy
from demur.shapes import Resource

router = new_router("outcomes")


class OutcomePage(Resource):
    outcomes: Sequence[Outcome]
    next: int
    notices: Sequence[str] = Field(
        default=[], exclude_if=not_, description="If a restore has undone what was read."
    )


@router.post(
    "/outcomes",
    REVIEW,
    response_model=Outcomes,
    responses=documented(404, 409, 412, 413),
    openapi_extra=router.own_body(Inspections, "text/csv"),
)
async def post_outcomes(
    request: Request, line: CurrentLine, author: Author, idempotency_key: Idempotent
) -> Response:
    """Record the true class of some decisions: all of them, or none.

    Another class for the same decision is a correction. A table has the columns `id` or `ref`,
    `class`, and perhaps `by`, `note`, `new_class` and `if_outcome`.
    """
    record = partial(line.log.record_outcomes, is_table=is_table(request))
    return answer(await asyncio.to_thread(record, await request.body(), author, idempotency_key))


@router.get("/outcomes", READ, responses=documented(409, 410))
async def list_outcomes(line: CurrentLine, poll: Annotated[Poll, Query()]) -> OutcomePage:
    """Follow the outcomes, corrections included, by their own ids."""
    page = await line.log.page_outcomes(poll.page())
    return OutcomePage.of(page, outcomes=page.entries)


@router.get("/outcomes/new-classes", READ)
def list_new_classes(line: CurrentLine) -> NewClasses:
    """The classes that inspectors have found and a model lacked."""
    return line.reviews.new_classes()


@router.get("/reviews", READ)
def get_review_queue(line: CurrentLine) -> ReviewQueue:
    """How many parts wait for an inspector, and for how long."""
    return line.reviews.queue()


@router.post("/reviews/claim", REVIEW)
def claim_reviews(body: ClaimRequest, line: CurrentLine, author: Author) -> Claim:
    """Take held parts that nobody else has, for a while. It blocks nobody's outcome."""
    return line.reviews.claim(body, author)


@router.get("/reviews/agreement", READ)
def get_agreement(line: CurrentLine) -> AgreementStudy:
    """How well the inspectors agree, on the parts that two of them saw."""
    return line.reviews.agreement()
