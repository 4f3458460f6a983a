"""Refuses, before any route sees them, requests from elsewhere and bodies past the limit."""

from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demur.api.problems import problem_response
from demur.errors import DemurError, Forbidden, TooLarge
from demur.settings import Settings


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine. Nothing is looked up."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Plain ASGI middleware, since it stands before every prediction.

    Binding to loopback does not keep out a web page in a browser on the same machine. Such a page
    shows in `Host` if it has pointed its own name here, and otherwise in `Origin`.
    """

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._local_only = not settings.no_auth
        self._max_bytes = settings.max_body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = dict(scope["headers"])
            if refusal := self._refusal(headers):
                await problem_response(refusal)(scope, receive, send)
                return
            if b"transfer-encoding" in headers:  # It has not said how long it is.
                receive = self._counted(receive)
        await self._app(scope, receive, send)

    def _refusal(self, headers: dict[bytes, bytes]) -> DemurError | None:
        if self._local_only:
            host, origin = headers.get(b"host", b""), headers.get(b"origin")
            if not _names_loopback(host):
                return Forbidden(
                    "This service answers only as localhost or a loopback address, and the Host "
                    "header names something else. Start it with --no-auth to answer to any name."
                )
            if origin is not None and origin.partition(b"://")[2] != host:
                return Forbidden("This service answers no web page but its own.")
        if int(headers.get(b"content-length", 0)) > self._max_bytes:
            return self._too_large()
        return None

    def _counted(self, receive: Receive) -> Receive:
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > self._max_bytes:
                raise self._too_large()
            return message

        return counting

    def _too_large(self) -> TooLarge:
        return TooLarge(
            f"The body is over the limit of {self._max_bytes:,} bytes (DEMUR_MAX_BODY_BYTES).",
            field="body",
            limit=self._max_bytes,
        )


@lru_cache(maxsize=32)
def _names_loopback(header: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + header.decode("ascii")).hostname or "")
    except ValueError:
        return False
