"""Bounds what one connection can hold: the size of a request's head, and the time that it takes.

uvicorn bounds neither, and both come before the application sees a request. It also drops the body
of a request that offers an upgrade, or that gives no length, and would run it as an empty one.
"""

import asyncio
import logging
import math
import sys
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import httptools
import orjson
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from demur.api.problem_details import MEDIA_TYPE, problem_document
from demur.settings import Settings

MAX_HEAD_BYTES = 64 * 2**10
# So many bytes earn a request a second more: a slow upload gets through, and a trickle does not.
_BYTES_A_SECOND = 8 * 2**10
_LOOKS = 6  # At each connection, within the time that a request has.
_OWN_FILES = 128  # For the database, child processes and webhooks.
_ENOUGH_FILES = 65_536
_LENGTHS = frozenset([b"content-length", b"transfer-encoding"])

logger = logging.getLogger("demur")


def raise_open_files() -> int | None:
    """Raise the soft limit of open files. Gives the connections that fit, if the system has one."""
    if sys.platform == "win32":
        return None
    import resource

    soft, hard = (
        sys.maxsize if each == resource.RLIM_INFINITY else each
        for each in resource.getrlimit(resource.RLIMIT_NOFILE)
    )
    for wanted in (min(hard, _ENOUGH_FILES), min(hard, 10_240)):  # macOS may refuse the first.
        if wanted > soft:
            with suppress(ValueError, OSError):
                kept = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, kept))
                soft = wanted
    return max(soft - _OWN_FILES, soft // 2)


def fit_to_connections(settings: Settings, room: int | None) -> Settings:
    """Leave connections for the probes beside open requests, and for predictions beside polls."""
    if room is None:
        return settings
    fitting = {"max_open_requests": room * 9 // 10, "max_waiting_polls": room * 2 // 3}
    return settings.model_copy(
        update={name: most for name, most in fitting.items() if most < getattr(settings, name)}
    )


class BoundedProtocol(HttpToolsProtocol):
    """uvicorn's HTTP/1.1, with 431 for a large head, 408 for a stall, and 503 when full."""

    _warned_at = -math.inf

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._seconds: float = self.app_state["settings"].request_seconds
        self._due: float | None = None  # When the request that is on its way runs out of time.
        self._unread_since: float | None = None
        self._head_bytes = 0
        self._is_refused = False
        self._lacks_length = False  # The latest request may have a body, and gave no length.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._due = self.loop.time() + self._seconds
        self._timer = self.loop.call_later(self._seconds / _LOOKS, self._look)
        room = self.app_state["most_connections"]
        if room is not None and len(self.connections) > room:
            if self.loop.time() > BoundedProtocol._warned_at + 60:
                BoundedProtocol._warned_at = self.loop.time()
                logger.warning("too many connections", extra={"limit": room})
            self._refuse(503, "overloaded", f"{room:,} connections are open. Try again shortly.")
            self.loop.call_later(0.1, transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_refused:
            return
        latest = self.loop.time() + self._seconds
        self._due = min(latest, self._due + len(data) / _BYTES_A_SECOND) if self._due else latest
        self._head_bytes += len(data)
        super().data_received(b"")  # Stops its keep-alive timer.
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self._refuse_malformed()
        if self._head_bytes > MAX_HEAD_BYTES and not self._is_refused:
            self._refuse_head()

    def _parse(self, data: bytes | memoryview) -> None:
        """An offer to upgrade, such as to HTTP/2, may be ignored (RFC 9110, section 7.8).

        The parser stops at the end of such a head. A new one reads it again without the offer.
        """
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as stop:
                data = memoryview(data)[stop.args[0] :]
            method, version = self.parser.get_method(), self.parser.get_http_version().encode()
            lines = [b"%s %s HTTP/%s" % (method, self.url, version)]
            lines += [b": ".join(header) for header in self.headers if header[0] != b"upgrade"]
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn does.
            self.parser.feed_data(b"\r\n".join([*lines, b"", b""]))

    def on_message_begin(self) -> None:
        self._due = self._due or self.loop.time() + self._seconds
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if self._head_bytes > MAX_HEAD_BYTES:  # That count may include some of the body.
            size = len(self.url) + sum(len(name) + len(value) for name, value in self.headers)
            if size > MAX_HEAD_BYTES:
                self._refuse_head()
        self._head_bytes = 0
        method = self.parser.get_method()
        if self._is_refused or method == b"CONNECT":
            raise ConnectionAbortedError  # Stops the parser.
        if not self.parser.should_upgrade():
            self._lacks_length = method != b"GET" and _LENGTHS.isdisjoint(dict(self.headers))
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0  # What follows the last chunk is counted as a head is.
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._due, self._head_bytes = None, 0
            super().on_message_complete()

    def pause_writing(self) -> None:
        self._unread_since = self.loop.time()
        super().pause_writing()

    def resume_writing(self) -> None:
        self._unread_since = None
        super().resume_writing()

    def _look(self) -> None:
        moment, cycle = self.loop.time(), self.cycle
        self._timer = self.loop.call_later(self._seconds / _LOOKS, self._look)
        is_answering = cycle and not (cycle.more_body or cycle.response_complete)
        if self._is_refused or moment - (self._unread_since or moment) > 2 * self._seconds:
            self.transport.abort()
        elif self._due and (is_answering or self.flow.read_paused):  # The wait is not the caller's.
            self._due = moment + self._seconds
        elif self._due and moment > self._due:
            if self.scope is not None:  # A connection that has sent nothing expects no answer.
                detail = f"The request stalled for {self._seconds:g} s (DEMUR_REQUEST_SECONDS)."
                self._refuse(408, "request_timeout", detail)
            self.transport.close()

    def _refuse_malformed(self) -> None:
        if self._is_refused:
            return
        logger.warning("malformed request")
        if self._lacks_length:  # Its body has been taken for the next request.
            self._refuse(411, "length_required", "A body needs a Content-Length. Send one.")
        else:
            self._refuse(400, "invalid_request", "The request is not valid HTTP/1.1.")
        self.transport.close()

    def _refuse_head(self) -> None:
        detail = f"The URL and the headers are over the limit of {MAX_HEAD_BYTES:,} bytes."
        self._refuse(431, "headers_too_large", detail)

    def _refuse(self, status: int, code: str, detail: str) -> None:
        """Answer, and drop what still comes. To close at once would lose the answer to a reset."""
        self._is_refused = True
        if self.transport.is_closing():
            return
        cycle = self.cycle
        if cycle and cycle.response_started and (cycle.more_body or not cycle.response_complete):
            self.transport.close()  # This request has its answer, or another is half sent.
            return
        if cycle and not cycle.response_complete:
            cycle.disconnected = True
            cycle.message_event.set()
        body = orjson.dumps(problem_document(status, code, detail))
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\ncontent-type: {MEDIA_TYPE}\r\n"
            f"content-length: {len(body)}\r\nconnection: close\r\n\r\n"
        )
        self.transport.write(head.encode() + body)
        self._timer.cancel()
        self._timer = self.loop.call_later(self._seconds / _LOOKS, self._look)
