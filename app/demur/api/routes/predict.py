"""Decisions for one row or many.

For speed, no prediction passes through the classes here. Tests hold the routes to them.
"""

import asyncio
from email.message import Message
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import ConfigDict, Field

from demur.api.answers import answer, listing
from demur.api.idempotency import Idempotent
from demur.api.multipart import read_prediction
from demur.api.parameters import CurrentLine
from demur.api.problem_details import documented
from demur.api.queries import is_table
from demur.api.roles import PREDICT
from demur.api.routing import new_router
from demur.deciding.fields import ExplainedDecision
from demur.documents import parse_json
from demur.service.line import Line
from demur.service.predict.requests import (
    DecisionRequest,
    batch_request,
    most_values,
    single_request,
    table_request,
)
from demur.shapes import Resource, Shape
from demur.tables.reading.options import ReadOptions
from demur.tables.schema.context import MAX_NAME_LENGTH, MAX_NAMES, MAX_VALUE_LENGTH

router = new_router("predict")

Explain = Annotated[bool, Query(description="Add every criterion, the best answers, and `why`.")]
Separator = Annotated[str | None, Query(description="Of a table's cells, if it is unusual.")]
Decimal = Annotated[str | None, Query(description="A table's decimal mark: `point` or `comma`.")]
Encoding = Annotated[str | None, Query(description="Of a table. By default its charset, or UTF-8.")]
Value = float | str | bool | None
ContextName = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
ContextValue = Annotated[str, Field(max_length=MAX_VALUE_LENGTH)] | float | bool | None


class PredictRequest(Shape):
    """`features` may be left out only beside an `image`."""

    model_config = ConfigDict(
        json_schema_extra={
            "if": {"required": ["features"]},
            "else": {"required": ["image"], "properties": {"image": {"type": "string"}}},
        }
    )

    features: dict[str, Value] | list[Value] = Field(
        default_factory=dict,
        description="Values by name, or in the model's column order. null is a missing value.",
    )
    image: str | None = Field(default=None, description="JPEG, PNG, BMP, TIFF or WebP, in base64.")
    ref: str | int | None = Field(
        default=None, description="The part's name. If it comes again, that is a retest."
    )
    reworked: bool | None = Field(default=None, description="To decide this `ref` afresh.")
    context: dict[ContextName, ContextValue] | None = Field(
        default=None,
        max_length=MAX_NAMES,
        description="Text that is logged and is no feature, such as the press.",
    )
    model: str | None = Field(default=None, description="Fail unless this model is active.")


class BatchRequest(Shape):
    items: list[PredictRequest]


class BatchAnswer(Resource):
    """`rows` and `notices` come with a table in which rows were skipped or are in doubt."""

    decisions: list[ExplainedDecision]
    rows: list[int] = Field(
        default_factory=list, description="Each decision's row, as a spreadsheet numbers it."
    )
    notices: list[str] = Field(default_factory=list)


@router.post(
    "/predict",
    PREDICT,
    response_model=ExplainedDecision,
    responses=documented(409, 413),
    openapi_extra=router.own_body(PredictRequest),
)
async def predict(
    request: Request, line: CurrentLine, idempotency_key: Idempotent, explain: Explain = False
) -> Response:
    """Decide one row. The decision is in the log before it is sent.

    Act on `label` only if `hold` is false. `GET /model` has a request to try. A picture may also
    come as `multipart/form-data`, with the same fields.
    """
    document = await read_prediction(request.scope, await request.body())
    wanted = single_request(
        document, line.settings, explain=explain, idempotency_key=idempotency_key
    )
    [decision] = await line.decide(wanted)
    return answer(decision)


@router.post(
    "/predict/batch",
    PREDICT,
    response_model=BatchAnswer,
    responses=documented(409, 413),
    openapi_extra=router.own_body(BatchRequest, "text/csv"),
)
async def predict_batch(
    request: Request,
    line: CurrentLine,
    idempotency_key: Idempotent,
    explain: Explain = False,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
) -> Response:
    """Decide many rows: in order, under one revision, and all or none.

    A table needs a header. Its column `ref`, if it has one, gives each row's ref. If rows were
    skipped, `notices` names them, and `rows` gives the row of each decision.
    """
    options = None
    if is_table(request):
        encoding = encoding or _charset(request)
        options = ReadOptions(separator=separator, decimal=decimal, encoding=encoding)
    content = await request.body()
    wanted, more = await asyncio.to_thread(_read_batch, line, content, options, explain)
    decisions = await line.decide(wanted._replace(idempotency_key=idempotency_key))
    return answer({"decisions": listing(decisions), **more})


def _charset(request: Request) -> str | None:
    message = Message()
    message["content-type"] = request.headers["content-type"]
    return message.get_content_charset()


def _read_batch(
    line: Line, content: bytes, table: ReadOptions | None, explain: bool
) -> tuple[DecisionRequest, dict[str, Any]]:
    if table:
        schema = line.active.refresh().model.schema
        return table_request(content, schema, line.settings, table, explain=explain)
    most = most_values(line.settings, line.active.snapshot.model.schema)
    return batch_request(parse_json(content, most_values=most), line.settings, explain=explain), {}
