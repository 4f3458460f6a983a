"""Puts the application together."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from pydantic.json_schema import models_json_schema
from starlette.types import ASGIApp

from demur import __version__
from demur.api.decision_schemas import BatchRequest
from demur.api.guard import Guard
from demur.api.problems import Problem, handle_errors
from demur.api.routes import constraints, decisions, predict, schedule, status
from demur.api.shortcut import PredictShortcut
from demur.service.line import Line, open_line
from demur.settings import Settings


def create_app(settings: Settings, on_open: Callable[[Line], None] | None = None) -> ASGIApp:
    """The ASGI application, for a database that `demur.service.startup.prepare` has made ready.

    `on_open` is called on the event loop, once the line is ready and before the first request.
    """

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, Line]]:
        async with open_line(settings) as line:
            if on_open:
                on_open(line)
            yield {"line": line}

    api = FastAPIOffline(
        title="demur",
        summary="Classifiers that know when not to answer, under limits that are certified.",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for module in (predict, constraints, schedule, decisions, status):
        api.include_router(module.router)
    handle_errors(api)
    _describe_raw_bodies(api)
    # Around FastAPI and not inside it, so that a prediction skips its middleware too.
    return Guard(PredictShortcut(api), settings)


def _describe_raw_bodies(api: FastAPI) -> None:
    """Add to the OpenAPI document the schemas that routes refer to but FastAPI never sees."""
    generate = api.openapi

    @cache
    def openapi() -> dict[str, Any]:
        _, schemas = models_json_schema(
            [(BatchRequest, "validation"), (Problem, "validation")],
            ref_template="#/components/schemas/{model}",
        )
        document = generate()
        document["components"]["schemas"] |= schemas["$defs"]
        return document

    api.openapi = openapi  # type: ignore[method-assign]  # FastAPI's documented way.
