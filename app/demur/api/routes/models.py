"""Changes of the model: a restore, a recalibration, learning, and the shadow."""

import asyncio
from typing import Annotated

from fastapi import Body, Path, Query, Response
from pydantic import Field

from demur.api.answers import answer, tagged
from demur.api.idempotency import Idempotent
from demur.api.parameters import Author, CurrentLine, RevisionPreconditions
from demur.api.problem_details import documented
from demur.api.roles import OPERATE, READ
from demur.api.routing import new_router, under
from demur.errors import InvalidInput
from demur.ledger.times import Moment
from demur.service.models.deploying import RollbackRequest, restore_earlier
from demur.service.models.recalibration import Recalibrated, RecalibrationRequest
from demur.service.models.shadow_rates import MOST_LISTED
from demur.service.models.shadow_report import ShadowReport
from demur.service.models.shadows import ModelId, PromotionRequest, ShadowHistory
from demur.service.models.trainer import LearningReport
from demur.service.revisions.resources import Revision
from demur.shapes import Shape

router = new_router()


@router.post(
    "/models/{id}/restore",
    OPERATE,
    tags=["constraints"],
    response_model=Revision,
    responses=documented(404, 409, 412, 413),
)
async def restore_model(
    id: Annotated[str, Path(pattern=r"^[\w-]{1,64}$")],
    body: Annotated[RollbackRequest, Body(default_factory=RollbackRequest)],
    line: CurrentLine,
    preconditions: RevisionPreconditions,
) -> Response:
    """A model that this line has served, under the active policy, as a new revision."""
    stored = await line.changes.run(restore_earlier, line.pipeline, id, body, preconditions)
    return tagged(await asyncio.to_thread(line.history.show, stored))


class DryRunQuery(Shape):
    """Unknown parameters are refused, lest a misspelt dry run change the model."""

    dry_run: bool = Field(default=False, description="As in the body; either makes it a dry run.")


@router.post(
    "/recalibrate",
    OPERATE,
    tags=["monitor"],
    response_model=Recalibrated,
    responses=documented(409, 412, 413),
)
async def recalibrate(
    body: Annotated[RecalibrationRequest, Body(default_factory=RecalibrationRequest)],
    line: CurrentLine,
    preconditions: RevisionPreconditions,
    query: Annotated[DryRunQuery, Query()],
) -> Response:
    """Refit the blend and the mixtures on half of the audits, and certify on the other half.

    With `retrain`, everything is trained again. The line goes on meanwhile, and a refusal changes
    nothing. After a dry run, the model and the rule that it showed are applied.
    """
    body = body.model_copy(update={"dry_run": body.dry_run or query.dry_run})
    if body.dry_run and body.apply:
        raise InvalidInput("apply: it applies a dry run, so leave `dry_run` out.", field="apply")
    with under("policy", beside=("since", "retrain", "apply", "Idempotency-Key")):
        done = await line.recalibrations.run(line.recalibrator.run, body, preconditions)
    return answer(done, headers={"ETag": f'"{done.revision}"'} if done.revision else None)


@router.get("/learning", READ, tags=["monitor"])
def get_learning(line: CurrentLine) -> LearningReport:
    """When the next refit is due, and what became of the last."""
    return line.learning.describe()


class ShadowScope(Shape):
    since: Moment | None = Field(
        default=None,
        description="By default, when the shadow was placed: it may be fitted on earlier parts.",
    )
    limit: int = Field(default=100, ge=0, le=MOST_LISTED, description="Of `disagreements`.")


@router.get("/shadow", READ, tags=["shadow"], responses=documented(404))
async def get_shadow(line: CurrentLine, scope: Annotated[ShadowScope, Query()]) -> ShadowReport:
    """The shadow's rates beside the active model's on the same parts, and where they disagree."""
    return await line.shadows.compare(scope.since, scope.limit)


@router.get("/shadow/history", READ, tags=["shadow"])
def list_shadows(
    line: CurrentLine, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> ShadowHistory:
    """The latest shadows, and what became of each."""
    return line.shadows.history(limit)


@router.post(
    "/shadow/promote",
    OPERATE,
    tags=["shadow"],
    response_model=Revision,
    responses=documented(404, 409, 412, 413),
)
async def promote_shadow(
    body: Annotated[PromotionRequest, Body(default_factory=PromotionRequest)],
    line: CurrentLine,
    preconditions: RevisionPreconditions,
) -> Response:
    """Make the shadow the active model, under the active policy. A refusal changes nothing."""
    stored = await line.changes.run(line.shadows.promote, body, preconditions)
    return tagged(await asyncio.to_thread(line.history.show, stored))


@router.delete("/shadow", OPERATE, tags=["shadow"], status_code=204, responses=documented(404, 409))
def remove_shadow(
    line: CurrentLine,
    author: Author,
    idempotency_key: Idempotent,
    model: Annotated[ModelId | None, Query(description="Fail unless this is the shadow.")] = None,
) -> None:
    """Stop comparing. The model stays in the database, and can be placed again by its id."""
    line.shadows.remove(model, author, idempotency_key)
