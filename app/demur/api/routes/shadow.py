"""A second model beside the active one, on the same parts."""

import asyncio
from typing import Annotated

from fastapi import Body, Query, Response
from pydantic import Field

from demur.api.answers import tagged
from demur.api.idempotency import Idempotent
from demur.api.parameters import Author, CurrentLine, RevisionPreconditions
from demur.api.problem_details import documented
from demur.api.roles import OPERATE, READ
from demur.api.routing import new_router
from demur.ledger.times import Moment
from demur.service.models.shadow_rates import MOST_LISTED
from demur.service.models.shadow_report import ShadowReport
from demur.service.models.shadows import ModelId, PromotionRequest, ShadowHistory
from demur.service.revisions.resources import Revision
from demur.shapes import Shape

router = new_router("shadow")


class Scope(Shape):
    since: Moment | None = Field(
        default=None,
        description="By default, when the shadow was placed: it may be fitted on earlier parts.",
    )
    limit: int = Field(default=100, ge=0, le=MOST_LISTED, description="Of `disagreements`.")


@router.get("/shadow", READ, responses=documented(404))
async def get_shadow(line: CurrentLine, scope: Annotated[Scope, Query()]) -> ShadowReport:
    """The shadow's rates beside the active model's on the same parts, and where they disagree."""
    return await line.shadows.compare(scope.since, scope.limit)


@router.get("/shadow/history", READ)
def list_shadows(
    line: CurrentLine, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> ShadowHistory:
    """The latest shadows, and what became of each."""
    return line.shadows.history(limit)


@router.post(
    "/shadow/promote", OPERATE, response_model=Revision, responses=documented(404, 409, 412, 413)
)
async def promote_shadow(
    body: Annotated[PromotionRequest, Body(default_factory=PromotionRequest)],
    line: CurrentLine,
    preconditions: RevisionPreconditions,
) -> Response:
    """Make the shadow the active model, under the active policy. A refusal changes nothing."""
    stored = await line.changes.run(line.shadows.promote, body, preconditions)
    return tagged(await asyncio.to_thread(line.history.show, stored))


@router.delete("/shadow", OPERATE, status_code=204, responses=documented(404, 409))
def remove_shadow(
    line: CurrentLine,
    author: Author,
    idempotency_key: Idempotent,
    model: Annotated[ModelId | None, Query(description="Fail unless this is the shadow.")] = None,
) -> None:
    """Stop comparing. The model stays in the database, and can be placed again by its id."""
    line.shadows.remove(model, author, idempotency_key)
