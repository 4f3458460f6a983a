"""Decisions for one row or many."""

import asyncio
from typing import Annotated, Any

from fastapi import Query, Request, Response

from demur.api.decision_schemas import BatchAnswer, ExplainedDecision
from demur.api.idempotency import Idempotent
from demur.api.problems import documented
from demur.api.routing import CurrentLine, answer, listing, new_router
from demur.service.documents import parse_json
from demur.service.line import Line
from demur.service.orders import Order, batch_order, single_order, table_order

router = new_router("predict")

Explain = Annotated[bool, Query(description="Add every criterion, and the best few answers.")]


def _body(schema: str, *tables: str) -> dict[str, Any]:
    """Describes a body that the route reads for itself."""
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}}}
    content |= {media_type: {"schema": {"type": "string"}} for media_type in tables}
    return {"requestBody": {"required": True, "content": content}}


@router.post(
    "/predict",
    response_model=ExplainedDecision,
    responses=documented(409, 413),
    openapi_extra=_body("PredictRequest"),
)
async def predict(
    request: Request, line: CurrentLine, claim: Idempotent, explain: Explain = False
) -> Response:
    """Decide one row. The decision is in the log before it is sent.

    Act on `label` only if `hold` is false. `GET /model` has a request to try.
    """
    document = parse_json(await request.body())
    order = single_order(document, line.settings, explain=explain, claim=claim)
    [decision] = await line.decide(order)
    return answer(decision)


@router.post(
    "/predict/batch",
    response_model=BatchAnswer,
    responses=documented(409, 413),
    openapi_extra=_body("BatchRequest", "text/csv"),
)
async def predict_batch(
    request: Request, line: CurrentLine, claim: Idempotent, explain: Explain = False
) -> Response:
    """Decide many rows: in order, under one revision, and all or none.

    A table needs a header. Its column `ref`, if it has one, gives each row's ref.
    """
    is_table = request.headers.get("content-type", "").lower().startswith("text/csv")
    order = await asyncio.to_thread(_read_batch, line, await request.body(), is_table, explain)
    return answer({"decisions": listing(await line.decide(order._replace(claim=claim)))})


def _read_batch(line: Line, content: bytes, is_table: bool, explain: bool) -> Order:
    if is_table:
        schema = line.active.refresh().model.schema
        return table_order(content, schema, line.settings, explain=explain)
    return batch_order(parse_json(content), line.settings, explain=explain)
