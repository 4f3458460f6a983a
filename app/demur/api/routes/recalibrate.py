"""A new version of the model, from the outcomes of its audits."""

from typing import Annotated

from fastapi import Body, Query, Response
from pydantic import Field

from demur.api.answers import answer
from demur.api.parameters import CurrentLine, RevisionPreconditions
from demur.api.problem_details import documented
from demur.api.roles import OPERATE
from demur.api.routing import new_router, under
from demur.errors import InvalidInput
from demur.service.models.recalibration import Recalibrated, RecalibrationRequest
from demur.shapes import Shape

router = new_router("monitor")


class Parameters(Shape):
    """Unknown parameters are refused, lest a misspelt dry run change the model."""

    dry_run: bool = Field(default=False, description="As in the body; either makes it a dry run.")


@router.post(
    "/recalibrate", OPERATE, response_model=Recalibrated, responses=documented(409, 412, 413)
)
async def recalibrate(
    body: Annotated[RecalibrationRequest, Body(default_factory=RecalibrationRequest)],
    line: CurrentLine,
    preconditions: RevisionPreconditions,
    query: Annotated[Parameters, Query()],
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
