"""A new version of the model, from the outcomes of its audits."""

import asyncio
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field

from demur.api.answers import answer, preview_document, tagged
from demur.api.parameters import CurrentLine, RevisionPreconditions
from demur.api.problem_details import documented
from demur.api.roles import OPERATE
from demur.api.routing import new_router, own_body, under
from demur.api.schemas import Shape
from demur.api.schemas.monitor import Recalibrated, RecalibrationRequest
from demur.documents import parse_json, validate
from demur.rules.policy.parsing import limit_constraints
from demur.service.recalibrate.recalibrator import Options
from demur.service.revisions.revising import SolveResult

router = new_router("monitor")


class Parameters(Shape):
    """Unknown parameters are refused, lest a misspelt dry run change the model."""

    dry_run: bool = Field(default=False, description="As in the body; either makes it a dry run.")


@router.post(
    "/recalibrate",
    OPERATE,
    response_model=Recalibrated,
    responses=documented(409, 412, 413),
    openapi_extra=own_body("RecalibrationRequest", required=False),
)
async def recalibrate(
    request: Request,
    line: CurrentLine,
    preconditions: RevisionPreconditions,
    query: Annotated[Parameters, Query()],
) -> Response:
    """Refit the blend and the mixtures on half of the audits, and certify on the other half.

    It takes some seconds, during which the line goes on. A refusal changes nothing.
    """
    body = _read(await request.body(), line.settings.max_constraints)
    dry_run = body.dry_run or query.dry_run
    options = Options(body.since, body.policy, body.note, body.skip_overdue, dry_run)
    with under("policy", beside=("since", "Idempotency-Key")):
        model, made = await line.recalibrations.run(line.recalibrator.run, options, preconditions)
    facts = {"recalibration": model.card["recalibration"]}
    if isinstance(made, SolveResult):
        return answer(preview_document(made.model, made.output) | facts)
    return tagged(*await asyncio.to_thread(line.history.as_served, made), **facts)


def _read(content: bytes, max_constraints: int) -> RecalibrationRequest:
    document = parse_json(content) if content.strip() else {}
    if isinstance(document, dict):
        with under("policy"):
            limit_constraints(document.get("policy"), max_constraints)
    return validate(RecalibrationRequest, document)
