"""What holds for every request, refused ones included."""

import asyncio
import logging
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demur.api.parameters import line_of

logger = logging.getLogger("demur")


class Observer:
    """Plain ASGI middleware that counts and times each request, and at the level `debug` logs it.

    It also answers `HEAD` as `GET`, and ends a long poll when its caller leaves.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._logs = logger.isEnabledFor(logging.DEBUG)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "HEAD":  # The server drops the body of the answer.
            scope = {**scope, "method": "GET"}
        is_poll = scope["method"] == "GET" and b"wait=" in scope["query_string"]
        began, status = perf_counter(), 499  # As nginx calls a caller who left unanswered.

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await (self._until_gone if is_poll else self._app)(scope, receive, noting)
        finally:
            seconds, method, path = perf_counter() - began, scope["method"], scope["path"]
            # The route's pattern, since paths are without number and each would be a series.
            route = path if path == "/predict" else getattr(scope.get("route"), "path", "other")
            line_of(scope).metrics.count_request(method, route, status, seconds)
            if self._logs:
                facts = {"method": method, "path": path, "status": status, "seconds": seconds}
                logger.debug("request", extra={**facts, "author": scope["state"].get("author")})

    async def _until_gone(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def listen() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            answering.cancel()

        answering = asyncio.ensure_future(self._app(scope, receive, send))
        listening = asyncio.create_task(listen())
        try:
            await answering
        except asyncio.CancelledError:
            if not listening.done():
                raise
        finally:
            listening.cancel()
