"""Decisions for one row or many."""

import asyncio
from typing import Annotated

from fastapi import Query, Request, Response

from demur.api.decision_schemas import BatchAnswer, ExplainedDecision
from demur.api.idempotency import Idempotent
from demur.api.problems import documented
from demur.api.routing import CurrentLine, answer, is_table, listing, new_router, own_body
from demur.service.documents import parse_json
from demur.service.line import Line
from demur.service.orders import Order, batch_order, single_order, table_order

router = new_router("predict")

Explain = Annotated[bool, Query(description="Add every criterion, and the best few answers.")]


@router.post(
    "/predict",
    response_model=ExplainedDecision,
    responses=documented(409, 413),
    openapi_extra=own_body("PredictRequest"),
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
    openapi_extra=own_body("BatchRequest", "text/csv"),
)
async def predict_batch(
    request: Request, line: CurrentLine, claim: Idempotent, explain: Explain = False
) -> Response:
    """Decide many rows: in order, under one revision, and all or none.

    A table needs a header. Its column `ref`, if it has one, gives each row's ref.
    """
    content = await request.body()
    order = await asyncio.to_thread(_read_batch, line, content, is_table(request), explain)
    return answer({"decisions": listing(await line.decide(order._replace(claim=claim)))})


def _read_batch(line: Line, content: bytes, as_table: bool, explain: bool) -> Order:
    if as_table:
        schema = line.active.refresh().model.schema
        return table_order(content, schema, line.settings, explain=explain)
    return batch_order(parse_json(content), line.settings, explain=explain)
