"""What holds for every read: `HEAD` is answered, and a long poll ends when its caller leaves."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Reads:
    """Plain ASGI middleware. The server drops the body of an answer to `HEAD`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "HEAD":
            scope = {**scope, "method": "GET"}
        if scope.get("method") == "GET" and b"wait=" in scope["query_string"]:
            await self._until_gone(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _until_gone(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_gone = asyncio.Event()

        async def no_more() -> Message:
            await is_gone.wait()
            return {"type": "http.disconnect"}

        async def listen() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            is_gone.set()
            answering.cancel()

        answering = asyncio.ensure_future(self._app(scope, no_more, send))
        listening = asyncio.create_task(listen())
        try:
            await answering
        except asyncio.CancelledError:
            if not is_gone.is_set():
                raise
        finally:
            listening.cancel()
