"""A new version of the model, from the outcomes of its audits."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from demur.api.idempotency import Idempotent
from demur.api.monitor_schemas import Recalibrated, RecalibrationRequest
from demur.api.policy_schemas import Revision, as_document, preview_document
from demur.api.problems import documented
from demur.api.routes.constraints import Expected
from demur.api.routing import Author, CurrentLine, answer, new_router, own_body, under
from demur.service.documents import invalid_input, limit_constraints, parse_json
from demur.service.policies import Verdict
from demur.service.recalibration import Wish

router = new_router("monitor")


class Options(BaseModel):
    """Unknown parameters are refused, lest a misspelt dry run change the model."""

    model_config = ConfigDict(extra="forbid")

    dry_run: bool = Field(default=False, description="As in the body; either makes it a dry run.")


@router.post(
    "/recalibrate",
    response_model=Recalibrated,
    responses=documented(409, 412, 413),
    openapi_extra=own_body("RecalibrationRequest", required=False),
)
async def recalibrate(
    request: Request,
    line: CurrentLine,
    author: Author,
    expected: Expected,
    claim: Idempotent,
    options: Annotated[Options, Query()],
) -> Response:
    """Refit the blend and the mixtures on half of the audits, and certify on the other half.

    It takes some seconds, during which the line goes on. A refusal changes nothing.
    """
    body = _read(await request.body(), line.settings.max_constraints)
    dry_run = body.dry_run or options.dry_run
    wish = Wish(body.since, body.policy, body.note, body.skip_overdue, dry_run, expected)
    with under("policy", beside=("since", "Idempotency-Key")):
        model, made = await line.recalibrations.run(line.recalibrator.run, wish, author, claim)
    facts = {"recalibration": model.card["recalibration"]}
    if isinstance(made, Verdict):
        return answer(preview_document(made) | facts)
    return answer(as_document(Revision, made) | facts, headers={"ETag": f'"{made.revision}"'})


def _read(content: bytes, max_constraints: int) -> RecalibrationRequest:
    document = parse_json(content) if content.strip() else {}
    if isinstance(document, dict):
        with under("policy"):
            limit_constraints(document.get("policy"), max_constraints)
    try:
        return RecalibrationRequest.model_validate(document)
    except ValidationError as error:
        raise invalid_input(error.errors(), document) from None
