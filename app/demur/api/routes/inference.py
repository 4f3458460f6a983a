"""The Open Inference Protocol. It decides through the same ledger as /predict."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Request, Response

from demur.api.answers import answer
from demur.api.idempotency import Idempotent
from demur.api.inference import MODEL_NAME, MODEL_PATH, PREFIX
from demur.api.inference.inputs import decision_request
from demur.api.inference.outputs import (
    InferenceResponse,
    ModelMetadata,
    describe_model,
    write_response,
)
from demur.api.inference.tensors import HEADER_LENGTH, InferenceRequest, split_body
from demur.api.parameters import CurrentLine
from demur.api.roles import ANY_KEY, PREDICT, PROBE
from demur.api.routing import Router
from demur.errors import DemurError, NotFound
from demur.service.line import Line
from demur.service.predict.requests import DecisionRequest, most_values
from demur.shapes import Resource
from demur.tables.cells import quote
from demur.version import __version__


class ServerMetadata(Resource):
    name: str
    version: str
    extensions: list[str]


class InferenceError(Resource):
    error: str


router = Router(
    APIRouter(
        tags=["open inference protocol"],
        responses={"4XX": {"model": InferenceError}, "5XX": {"model": InferenceError}},
    )
)

_VERSION_PATH = f"{MODEL_PATH}/versions/{{version}}"
_NOT_READY: dict[int | str, dict[str, Any]] = {
    503: {"description": "`ready` is false.", "content": {"application/json": {}}}
}
_BODY = router.own_body(InferenceRequest)

HeaderLength = Annotated[
    int | None,
    Header(alias=HEADER_LENGTH, ge=0, description="Of the JSON, if binary tensors follow it."),
]


def _require_active(version: str, line: CurrentLine) -> None:
    if version != (active := line.active.refresh().model.id):
        raise NotFound(f"Only the active model, {active}, is served, and not {quote(version)}.")


@router.get(PREFIX, ANY_KEY)
@router.get(f"{PREFIX}/", ANY_KEY, include_in_schema=False)  # As the protocol's file spells it.
async def describe_server() -> ServerMetadata:
    return ServerMetadata(name=MODEL_NAME, version=__version__, extensions=["binary_tensor_data"])


@router.get(f"{PREFIX}/health/live", PROBE)
async def check_server_live() -> dict[str, bool]:
    return {"live": True}


@router.get(f"{PREFIX}/health/ready", PROBE, responses=_NOT_READY)
@router.get(f"{MODEL_PATH}/ready", PROBE, name="check_model_ready", responses=_NOT_READY)
@router.get(
    f"{_VERSION_PATH}/ready",
    ANY_KEY,
    name="check_version_ready",
    dependencies=[Depends(_require_active)],
    responses=_NOT_READY,
)
async def check_server_ready(line: CurrentLine) -> Response:
    """As /readyz. Some clients read the status and others the body, so both say it."""
    try:
        await line.ready()
    except DemurError as error:
        return answer({"name": MODEL_NAME, "ready": False, "error": error.detail}, 503)
    return answer({"name": MODEL_NAME, "ready": True})


@router.get(MODEL_PATH, ANY_KEY)
@router.get(
    _VERSION_PATH, ANY_KEY, name="get_version_metadata", dependencies=[Depends(_require_active)]
)
def get_model_metadata(line: CurrentLine) -> ModelMetadata:
    """The tensors of the active model, and the order of their columns."""
    return describe_model(line.active.refresh().model)


async def _names_version(version: str) -> None:
    """Declares the path's parameter, which `infer` has on only one of its two routes."""


@router.post(f"{MODEL_PATH}/infer", PREDICT, response_model=InferenceResponse, openapi_extra=_BODY)
@router.post(
    f"{_VERSION_PATH}/infer",
    PREDICT,
    name="infer_with_version",
    dependencies=[Depends(_names_version)],
    response_model=InferenceResponse,
    openapi_extra=_BODY,
)
async def infer(
    request: Request,
    line: CurrentLine,
    idempotency_key: Idempotent,
    header_length: HeaderLength = None,
) -> Response:
    """Decide rows: in order, under one revision, and all or none.

    With a version, it fails unless the model with this id is the active one.
    """
    body, version = await request.body(), request.path_params.get("version")
    asked, wanted = await asyncio.to_thread(_read, line, body, header_length, version)
    if version and not wanted.items:  # Otherwise each row is checked, as it is decided.
        await asyncio.to_thread(_require_active, version, line)
    logged = await line.decide(wanted._replace(idempotency_key=idempotency_key))
    return answer(await asyncio.to_thread(write_response, asked, logged, line.active.snapshot))


def _read(
    line: Line, body: bytes, header_length: int | None, version: str | None
) -> tuple[InferenceRequest, DecisionRequest]:
    schema = line.active.snapshot.model.schema
    request, contents = split_body(body, header_length, most_values(line.settings, schema))
    return request, decision_request(request, contents, schema, version, line.settings)
