"""Refuses, before any of its body is read, a request that is not allowed or would not fit."""

from collections.abc import Container
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demur.api.parameters import line_of
from demur.api.problem_details import problem_response
from demur.api.roles import Access, AccessTable
from demur.errors import (
    DemurError,
    Forbidden,
    Overloaded,
    StorageUnavailable,
    TooLarge,
    Unauthenticated,
)
from demur.ledger.callers.keys import Key, Role
from demur.service.keys import Keyring
from demur.settings import Settings

Headers = dict[bytes, bytes]

# Bodies up to this size are bounded well enough by the number of open requests.
_SMALL_BYTES = 16 * 2**10


class Guard:
    """Plain ASGI middleware, since it stands before every prediction.

    It leaves the caller's name and Idempotency-Key in the request's state.
    """

    def __init__(self, app: ASGIApp, settings: Settings, routes: AccessTable) -> None:
        self._app = app
        self._routes = routes
        self._settings = settings
        # Off loopback a caller can write any Host, so there it takes a key even if none exists.
        self._exposed = not (settings.no_auth or is_loopback(settings.host))
        self._max_bytes = settings.max_body_bytes
        self._open_requests = 0
        self._open_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, keys = dict(scope["headers"]), line_of(scope).keys
        access = self._routes.find(scope["method"], scope["path"])
        self._open_requests += 1
        try:
            try:
                if self._open_requests > self._settings.max_open_requests:
                    self._shed(scope["path"], access)
                if not (keys.is_current() or access.is_probe):
                    await _renew(keys, scope["path"], access)
                length = self._admit(scope, headers, keys, access)
            except DemurError as refusal:
                await problem_response(refusal)(scope, receive, send)
                return
            if length > _SMALL_BYTES or b"transfer-encoding" in headers:
                await self._pass_counted(scope, receive, send)
            else:
                await self._app(scope, receive, send)
        finally:
            self._open_requests -= 1

    def _shed(self, path: str, access: Access) -> None:
        if not access.is_probe and path != "/metrics":
            raise Overloaded(f"{self._open_requests - 1:,} requests are open. Try again shortly.")

    def _admit(self, scope: Scope, headers: Headers, keys: Keyring, access: Access) -> int:
        """Gives the length that the body is said to have."""
        state = scope["state"]
        if keys.required or self._exposed:
            if access.roles is not None:
                key = _authorise(keys, headers, access.roles, f"{scope['method']} {scope['path']}")
                state["author"], state["role"] = key.name, key.role
        elif not self._settings.no_auth:
            _require_local(headers)
        state["idempotency_key"] = headers.get(b"idempotency-key")
        length = int(headers.get(b"content-length", 0))
        if length > self._max_bytes:
            raise self._too_large()
        return length

    async def _pass_counted(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Bytes count as they arrive, so that a caller who only announces them reserves nothing."""
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            arrived = len(message.get("body", b""))
            size += arrived
            self._open_bytes += arrived
            if size > self._max_bytes:
                raise self._too_large()
            if arrived and self._open_bytes > max(size, self._settings.max_open_bytes):
                raise Overloaded("Too many large bodies are being handled. Try again shortly.")
            return message

        try:
            await self._app(scope, counting, send)
        finally:
            self._open_bytes -= size

    def _too_large(self) -> TooLarge:
        return TooLarge(
            f"The body is over the limit of {self._max_bytes:,} bytes (DEMUR_MAX_BODY_BYTES).",
            field="body",
            limit=self._max_bytes,
        )


async def _renew(keys: Keyring, path: str, access: Access) -> None:
    """If the keys cannot be read, only the metrics and what needs no key are still answered."""
    try:
        await keys.renew()
    except StorageUnavailable:
        if path != "/metrics" and access.roles is not None:
            raise


def _authorise(keys: Keyring, headers: Headers, roles: Container[Role], request: str) -> Key:
    """The caller's key, if it has one of `roles`. `request` is the method and the path."""
    scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"bearer":
        raise Unauthenticated(
            "Send an API key as `Authorization: Bearer KEY`. `demur keys create` makes one."
        )
    key = keys.find(secret.strip())
    if key is None:
        raise Unauthenticated("This API key is unknown, or has been revoked.")
    if key.role not in roles:
        raise Forbidden(
            f"The key {key.name!r} has the role {key.role}, which may not {request}.",
            role=key.role,
        )
    return key


def _require_local(headers: Headers) -> None:
    """Binding to loopback does not keep out a web page in a browser on the same machine.

    Such a page shows in `Host` if it has pointed its own name here, and otherwise in `Origin`.
    """
    host, origin = headers.get(b"host", b""), headers.get(b"origin")
    if not _names_loopback(host):
        raise Forbidden(
            "With no API key, this service answers only as localhost or a loopback address, and "
            "the Host header names something else. Make a key with `demur keys create`, or start "
            "it with --no-auth."
        )
    if origin is not None and origin.partition(b"://")[2] != host:
        raise Forbidden("This service answers no web page but its own.")


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine. Nothing is looked up."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@lru_cache(maxsize=32)
def _names_loopback(header: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + header.decode("ascii")).hostname or "")
    except ValueError:
        return False
