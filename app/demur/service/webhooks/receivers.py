"""Sends one signed event to a receiver: by HTTP, or to an MQTT broker."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import urlsplit

import httpx
import standardwebhooks

from demur.ledger.callers.webhooks import Webhook
from demur.outbound import http_options
from demur.service.webhooks.bodies import body_of, format_of
from demur.service.webhooks.events import Event, Send
from demur.service.webhooks.failures import (
    BLAMED,
    BROKEN,
    TIMEOUT_SECONDS,
    NotDelivered,
    as_failure,
    unreached,
)
from demur.version import __version__

Post = Callable[[str, bytes, dict[str, str]], Awaitable[None]]

_NOT_OF_THE_EVENT = 401, 407, 408, 410, 425, 429
_PROXY = "check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY"


@asynccontextmanager
async def open_receiver(webhook: Webhook, ledger: str) -> AsyncIterator[Send]:
    """Its `send` raises NotDelivered unless the receiver has taken the event."""
    signer, form = standardwebhooks.Webhook(webhook.secret), format_of(webhook)

    def sign(event: Event, body: bytes) -> dict[str, str]:
        """The id is the same on every try, and the time is that of this one."""
        name, moment = f"msg_{ledger[:8]}_{event.kind}_{event.number}", datetime.now(UTC)
        return {
            "webhook-id": name,
            "webhook-timestamp": str(int(moment.timestamp())),
            "webhook-signature": signer.sign(name, moment, body.decode()),
        }

    is_http = urlsplit(webhook.url).scheme in ("http", "https")
    async with (_http if is_http else _mqtt)(webhook.url) as post:

        async def send(event: Event) -> None:
            with as_failure(BROKEN):
                body = body_of(event, form)
                await post(event.kind, body, sign(event, body))

        yield send


@asynccontextmanager
async def _http(url: str) -> AsyncIterator[Post]:
    async def post(_kind: str, body: bytes, headers: dict[str, str]) -> None:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                async with client.stream("POST", url, content=body, headers=headers) as response:
                    if (
                        response.headers.get("content-length", "").isdecimal()
                        and int(response.headers["content-length"]) < 2**16
                    ):
                        await response.aread()  # So that the connection can be used again.
        except (TimeoutError, httpx.TimeoutException):
            raise NotDelivered(f"it did not answer in {TIMEOUT_SECONDS:g} seconds") from None
        except httpx.ProxyError:
            raise NotDelivered(f"the proxy would not connect to it; {_PROXY}") from None
        except (httpx.HTTPError, OSError) as error:
            raise unreached(error, "name its authority's file in SSL_CERT_FILE") from None
        if not response.is_success:
            raise _failure(response)

    # Loading the certificates takes some milliseconds, which the event loop cannot spare.
    async with await asyncio.to_thread(_client, url) as client:
        yield post


def _client(url: str) -> httpx.AsyncClient:
    fixed = {"content-type": "application/json", "user-agent": f"demur/{__version__}"}
    options = http_options(url)
    try:
        return httpx.AsyncClient(headers=fixed, timeout=None, **options)
    except (ImportError, ValueError, httpx.InvalidURL):  # Its message may hold a password.
        raise NotDelivered(f"the proxy's address is no http:// one; {_PROXY}") from None


def _failure(response: httpx.Response) -> NotDelivered:
    status, wait = response.status_code, _asked_pause(response.headers)
    why = f"it answered {status}" + ", and no redirect is followed" * response.is_redirect
    is_blamed = response.is_client_error and status not in _NOT_OF_THE_EVENT
    suspect_after = None if wait else BLAMED if is_blamed else BROKEN if status == 500 else None
    return NotDelivered(why, retry_after=wait, suspect_after=suspect_after, is_gone=status == 410)


def _asked_pause(headers: httpx.Headers) -> float:
    """Retry-After is in seconds, or a date. That is by the receiver's clock, as Date is."""
    asked = headers.get("retry-after", "")
    if asked.isascii() and asked.isdecimal():
        return float(asked)
    if (until := _seconds(asked)) is None:
        return 0.0
    return max(0.0, until - (_seconds(headers.get("date", "")) or datetime.now(UTC).timestamp()))


def _seconds(date: str) -> int | None:
    parts = parsedate_tz(date)
    return mktime_tz(parts) if parts and 0 < parts[0] <= datetime.max.year else None


@asynccontextmanager
async def _mqtt(url: str) -> AsyncIterator[Post]:
    from demur.service.webhooks.mqtt import Publisher  # It needs the extra.

    publisher = Publisher(url)
    try:
        yield lambda *message: asyncio.to_thread(publisher.publish, *message)
    finally:
        await asyncio.to_thread(publisher.close)
