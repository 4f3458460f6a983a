"""Sends one signed event to a receiver: by HTTP, or to an MQTT broker."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from urllib.parse import urlsplit

import httpx
import standardwebhooks

from demur.ledger.webhooks import Webhook
from demur.service.webhooks.events import Event
from demur.service.webhooks.failures import TIMEOUT_SECONDS, NotDelivered
from demur.version import __version__

Send = Callable[[Event], Awaitable[None]]


@asynccontextmanager
async def open_receiver(webhook: Webhook, ledger: str) -> AsyncIterator[Send]:
    """Its `send` raises NotDelivered unless the receiver has taken the event."""
    signer = standardwebhooks.Webhook(webhook.secret)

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
            body = event.body()
            await post(event.kind, body, sign(event, body))

        yield send


Post = Callable[[str, bytes, dict[str, str]], Awaitable[None]]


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
        except httpx.HTTPError as error:
            raise NotDelivered(f"it could not be reached ({type(error).__name__})") from None
        if not response.is_success:
            status, wait = response.status_code, response.headers.get("retry-after", "")
            why = f"it answered {status}" + ", and no redirect is followed" * response.is_redirect
            raise NotDelivered(why, float(wait) if wait.isdecimal() else 0, is_gone=status == 410)

    fixed = {"content-type": "application/json", "user-agent": f"demur/{__version__}"}
    # Loading the certificates takes some milliseconds, which the event loop cannot spare.
    client = await asyncio.to_thread(httpx.AsyncClient, headers=fixed, timeout=None)
    async with client:
        yield post


@asynccontextmanager
async def _mqtt(url: str) -> AsyncIterator[Post]:
    from demur.service.webhooks.mqtt import Publisher  # It needs the extra.

    publisher = Publisher(url)
    try:
        yield lambda *message: asyncio.to_thread(publisher.publish, *message)
    finally:
        await asyncio.to_thread(publisher.close)
