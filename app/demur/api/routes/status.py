"""The model, the caller, and whether the service is alive and ready."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import Path, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import Field

from demur.api.parameters import Author, CurrentLine
from demur.api.problem_details import documented
from demur.api.roles import ANY_KEY, PROBE, READ
from demur.api.routing import new_router
from demur.ledger.callers.keys import Role
from demur.rules.policy.constraint import Guarantee
from demur.shapes import Resource

router = new_router("status")


class Feature(Resource):
    name: str
    kind: str
    categories: list[str] | None = Field(
        default=None, exclude_if=lambda names: names is None, description="Only for a category."
    )


class ModelDescription(Resource, extra="allow"):
    """Further members come from its bundle, and say how it was fitted and how good it is."""

    id: str
    classes: list[str]
    features: list[Feature]
    ignored: list[str] = Field(description="Columns that may be sent, and are no features.")
    missing: list[str] = Field(description="The values that `--missing` named.")
    warnings: list[str] = Field(description="What its fit noticed.")
    caveats: list[str] = Field(description="The warnings that may void a limit.")
    folds: int | None = Field(description="How many folds it was fitted with, if any.")
    guarantees: list[Guarantee] = Field(description="Those that it can test, the firmest first.")
    can_learn: bool = Field(description="Whether a policy may set `learn`.")
    segments: dict[str, list[str]] = Field(default={}, description="Each column's values.")
    pictures: dict[str, Any] | None = Field(
        default=None, description="Its encoder, if it needs an `image`."
    )
    example: dict[str, Any] = Field(description="A body that `POST /predict` accepts.")


class Caller(Resource):
    name: str | None
    role: Role


class Health(Resource):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    revision: int
    model: str
    notices: list[str] | None = Field(default=None, description="An extra that a webhook lacks.")


@router.get("/model", ANY_KEY)
def get_active_model(line: CurrentLine) -> ModelDescription:
    """The active model."""
    return ModelDescription(**line.active.refresh().model.describe())


@router.get("/models/{id}", READ, responses=documented(404))
def get_model(
    id: Annotated[str, Path(pattern=r"^[\w-]{1,64}$")], line: CurrentLine
) -> ModelDescription:
    """Any model that this line has served."""
    return ModelDescription(**line.history.model(id).describe())


@router.get("/metrics", READ, response_class=PlainTextResponse)
async def get_metrics(line: CurrentLine) -> Response:
    """Prometheus metrics, added up over this service's workers."""
    text = await asyncio.to_thread(line.metrics.render, await line.monitor.try_assess())
    return Response(text, media_type="text/plain; version=0.0.4")


@router.get("/healthz", PROBE)
async def check_health() -> Health:
    """The process is alive."""
    return Health()


@router.get("/readyz", PROBE, response_model_exclude_none=True)
async def check_readiness(line: CurrentLine) -> Readiness:
    """The active revision is loaded, and a decision could be logged now."""
    snapshot = await line.ready()
    notices = line.extras.notices or None
    return Readiness(revision=snapshot.revision, model=snapshot.model.id, notices=notices)


@router.get("/whoami", ANY_KEY)
async def get_caller(request: Request, author: Author) -> Caller:
    """The name and role of the caller's key. While there are no keys, anyone may operate."""
    return Caller(name=author, role=getattr(request.state, "role", "operate"))
