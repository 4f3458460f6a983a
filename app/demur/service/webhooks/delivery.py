"""A worker's part in delivering events. A lease gives each webhook to one worker at a time."""

import asyncio
import logging
import secrets
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from importlib.util import find_spec
from typing import Any

from demur.errors import DemurError
from demur.ledger import alarms
from demur.ledger.database import Database
from demur.ledger.head import lock_head, read_head
from demur.ledger.times import now
from demur.ledger.webhooks import Webhook, list_webhooks, update_webhook
from demur.service.steps import log_alarm
from demur.service.webhooks.events import Event, next_events
from demur.service.webhooks.failures import NotDelivered

_LEASE = timedelta(seconds=8)
_LOOK_SECONDS, _RENEW_SECONDS, _POLL_SECONDS, _SAVE_SECONDS = 1.0, 2.0, 0.25, 1.0
FAILURES_TO_ALARM = 5

logger = logging.getLogger("demur")


class _TakenOver(Exception):
    """The webhook was removed, or its lease has gone to another worker."""


async def keep_delivering(database: Database) -> None:
    """A background task. It starts one for each webhook, so that none waits for another."""
    tasks: dict[str, asyncio.Task[None]] = {}
    try:
        while True:
            tasks = {name: task for name, task in tasks.items() if not task.done()}
            with suppress(DemurError):  # An outage is logged elsewhere.
                for webhook in await asyncio.to_thread(_take_free, database, set(tasks)):
                    tasks[webhook.name] = asyncio.create_task(_Delivery(database, webhook).run())
            await asyncio.sleep(_LOOK_SECONDS)
    finally:
        for task in tasks.values():
            task.cancel()
        await asyncio.gather(*tasks.values(), return_exceptions=True)


def _take_free(database: Database, own: set[str]) -> list[Webhook]:
    def is_free(each: Webhook) -> bool:
        is_held = each.until is not None and now() < each.until < now() + 2 * _LEASE
        can_send = not each.url.lower().startswith("mqtt") or find_spec("paho") is not None
        return can_send and not (is_held or each.gone or each.name in own)

    with database.read() as connection:
        if not any(map(is_free, list_webhooks(connection))):
            return []
    lease: dict[str, Any] = {"holder": secrets.token_hex(8), "until": now() + _LEASE}
    with database.write() as connection:
        lock_head(connection)
        free = filter(is_free, list_webhooks(connection))
        return [
            replace(each, **lease) for each in free if update_webhook(connection, each, **lease)
        ]


class _Delivery:
    """The cursor is stored after the events, so a kill repeats some and loses none."""

    def __init__(self, database: Database, webhook: Webhook) -> None:
        self._database, self._webhook = database, webhook
        self._cursor, self._failures = webhook.cursor, webhook.failures

    async def run(self) -> None:
        sending = asyncio.create_task(self._send_all())
        try:
            while not (await asyncio.wait([sending], timeout=_RENEW_SECONDS))[0]:
                await asyncio.to_thread(self._store, until=now() + _LEASE)
            sending.result()
        except (_TakenOver, DemurError):
            pass
        except Exception:
            logger.exception("webhook failed")
            await asyncio.sleep(_LEASE.total_seconds())
        finally:
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)
            with suppress(_TakenOver, DemurError):
                await asyncio.to_thread(self._store, cursor=self._cursor, holder=None, until=None)

    async def _send_all(self) -> None:
        from demur.service.webhooks.receivers import open_receiver  # Most lines have no use for it.

        async with open_receiver(self._webhook, await asyncio.to_thread(self._ledger)) as send:
            while True:
                events, saved = await asyncio.to_thread(self._read), time.monotonic()
                try:
                    for event in events:
                        if event.data is not None:
                            await send(event)
                        self._cursor = self._cursor | event.cursor
                        if self._failures and event.data is not None:
                            await asyncio.to_thread(self._recover)
                        if time.monotonic() - saved > _SAVE_SECONDS:
                            break
                except NotDelivered as failure:
                    await asyncio.to_thread(self._fail, failure)
                    if failure.is_gone:
                        return
                    await asyncio.sleep(failure.pause(self._failures))
                if events:
                    await asyncio.to_thread(self._store, cursor=self._cursor)
                if not any(event.data is not None for event in events) and len(events) < 10:
                    await asyncio.sleep(_POLL_SECONDS)

    def _ledger(self) -> str:
        with self._database.read() as connection:
            return read_head(connection).ledger

    def _read(self) -> list[Event]:
        with self._database.read() as connection:
            return next_events(connection, self._webhook.events, self._cursor)

    def _store(self, **values: Any) -> None:
        with self._database.write() as connection:
            if not update_webhook(connection, self._webhook, **values):
                raise _TakenOver

    def _recover(self) -> None:
        self._failures = 0
        with self._database.write() as connection:
            alarms.close_alarms(connection, lock_head(connection), "webhook", self._webhook.name)
            update_webhook(connection, self._webhook, failures=0, error=None)

    def _fail(self, failure: NotDelivered) -> None:
        self._failures += 1
        name, alarm = self._webhook.name, None
        logger.warning("webhook not delivered", extra={"webhook": name, "detail": failure.why})
        then = "Its events are kept, and are sent once it answers."
        if failure.is_gone:
            then = f"Nothing more is sent until `demur webhooks test {name}` succeeds."
        state = {"failures": self._failures, "error": failure.why, "gone": failure.is_gone}
        with self._database.write() as connection:
            locked = lock_head(connection)
            if not update_webhook(connection, self._webhook, cursor=self._cursor, **state):
                raise _TakenOver
            if failure.is_gone or self._failures == FAILURES_TO_ALARM:
                detail = f"The webhook {name} keeps failing: {failure.why}. {then}"
                alarm = alarms.raise_once(connection, locked, "webhook", name, detail, **state)
        if alarm:
            log_alarm(alarm)
