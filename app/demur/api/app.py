"""Puts the application together."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette import routing
from starlette.types import ASGIApp, Receive, Scope, Send

from demur.api import routes
from demur.api.answers import answer
from demur.api.examples import with_examples
from demur.api.guard import Guard
from demur.api.observer import Observer
from demur.api.parameters import line_of
from demur.api.problem_details import Problem, handle_errors
from demur.api.queries import meaningful_parameters
from demur.api.roles import PUBLIC, STATIC_FILES, AccessTable
from demur.api.routes import console
from demur.api.routing import Router
from demur.api.shortcut import PredictShortcut
from demur.service.line import Line, open_line
from demur.service.models.recalibration import RecalibrationRequest
from demur.service.runtime.processes import ProcessPool
from demur.settings import Settings
from demur.version import __version__

_TAGS = "predict", "constraints", "schedule", "decisions", "outcomes", "monitor"  # First in /docs.
_ROUTERS: list[Router] = [
    import_module(f"{routes.__name__}.{module.name}").router
    for module in iter_modules(routes.__path__)
]
_OPENAPI_LOCK = threading.Lock()  # FastAPI fails if two threads make the document at once.

logger = logging.getLogger("demur")


def create_app(
    settings: Settings,
    pool: ProcessPool,
    on_open: Callable[[Line], None] | None = None,
    on_close: Callable[[], None] | None = None,
    *,
    may_wait: Callable[[], bool] = lambda: False,
    most_connections: int | None = None,
) -> ASGIApp:
    """The ASGI application, for a database that `demur.service.startup.prepare` has made ready.

    `on_open` is called on the event loop, once the line is ready and before the first request.
    `on_close` is called on a thread, after the last request. The start waits for the database
    while `may_wait()` is true.
    """

    @asynccontextmanager
    async def lifespan(_app: object) -> AsyncIterator[dict[str, object]]:
        async with open_line(settings, pool, may_wait) as line:
            if on_open:
                on_open(line)
            snapshot = line.active.snapshot
            facts = {"revision": snapshot.revision, "model": snapshot.model.id}
            logger.info("worker started", extra={"version": __version__, **facts})
            try:
                yield {"line": line, "settings": settings, "most_connections": most_connections}
            finally:
                if on_close:
                    await asyncio.to_thread(on_close)
        logger.info("worker stopped")

    # Around FastAPI and not inside it, so that a prediction skips its middleware too.
    on_request = Observer(Guard(PredictShortcut(_routes()), settings, access_table()))
    on_lifespan = routing.Router(lifespan=lifespan)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await (on_request if scope["type"] == "http" else on_lifespan)(scope, receive, send)

    return app


def access_table() -> AccessTable:
    declared = {route: access for router in _ROUTERS for route, access in router.access.items()}
    return AccessTable(declared | {("GET", "/docs"): PUBLIC, ("GET", "/openapi.json"): PUBLIC})


def describe_api(line: Line | None = None) -> dict[str, Any]:
    """The OpenAPI document. Only its examples depend on the line."""
    return with_examples(_openapi(), line)


@cache
def _routes() -> FastAPI:
    """Built once in a process. It holds nothing of any line."""
    api = FastAPIOffline(
        title="demur",
        summary="Classifiers that know when not to answer, under limits that are certified.",
        version=__version__,
        redoc_url=None,
        static_url=f"{STATIC_FILES}/docs",
        generate_unique_id_function=lambda route: route.name,
        openapi_tags=[{"name": tag} for tag in _TAGS],
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for router in _ROUTERS:
        api.include_router(router.api)
    api.state.parameters = meaningful_parameters(
        route for router in _ROUTERS for route in router.api.routes
    )
    api.mount(f"{STATIC_FILES}/console", console.Files(directory=console.FOLDER))
    api.router.routes.insert(0, routing.Route("/openapi.json", _get_openapi))
    handle_errors(api)
    return api


@cache
def _openapi() -> dict[str, Any]:
    """With what FastAPI never sees: the bodies that routes read for themselves, and the keys."""
    # Generated clients know a recalibration's policy as `Policy`, and not as `Policy-Input`.
    shapes: list[type[BaseModel]] = [Problem, RecalibrationRequest]
    shapes += [body for router in _ROUTERS for body in router.own_bodies]
    _, own = models_json_schema(
        [(shape, "validation") for shape in shapes], ref_template="#/components/schemas/{model}"
    )
    with _OPENAPI_LOCK:
        document = _routes().openapi()
    components = {
        "schemas": document["components"]["schemas"] | own["$defs"],
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    # No key is needed until the first has been made.
    return document | {"components": components, "security": [{"key": []}, {}]}


def _get_openapi(request: Request) -> Response:
    return answer(describe_api(line_of(request.scope)))
