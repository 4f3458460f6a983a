"""A worker's part in delivering events. A lease gives each webhook to one worker at a time."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from demur.errors import StorageUnavailable
from demur.ledger.callers.webhooks import Webhook, list_webhooks, update_webhook
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.service.extras import NO_MQTT, can_send
from demur.service.runtime.lease import Lease
from demur.service.runtime.periodic import Periodic
from demur.service.webhooks.failures import NotDelivered
from demur.service.webhooks.progress import Progress
from demur.service.webhooks.sending import Sender

_LEASE = Lease(8)
_LOOK_SECONDS, _RENEW_SECONDS = 1.0, 2.0
_LOOKS_UNSERVED = 5  # A worker that has the extra takes a free webhook at its next look.


class Deliveries:
    """Each webhook is sent to by a task of its own, so that none waits for another."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._sending: dict[str, asyncio.Task[None]] = {}
        self._free_since: dict[str, float] = {}
        self.task = Periodic("webhooks", self._look, _LOOK_SECONDS)

    async def close(self) -> None:
        for task in self._sending.values():
            task.cancel()
        await asyncio.gather(*self._sending.values(), return_exceptions=True)

    async def _look(self) -> None:
        for name in [name for name, task in self._sending.items() if task.done()]:
            self._sending.pop(name).result()  # Raises the error that ended it.
        for webhook in await asyncio.to_thread(_take, self._database, self._is_wanted):
            self._sending[webhook.name] = asyncio.create_task(_deliver(self._database, webhook))

    def _is_wanted(self, webhook: Webhook) -> bool:
        """One that this worker cannot send to is taken only to say that nobody does."""
        if _LEASE.is_held(webhook.until) or webhook.gone or webhook.name in self._sending:
            self._free_since.pop(webhook.name, None)
            return False
        waited = time.monotonic() - self._free_since.setdefault(webhook.name, time.monotonic())
        is_unserved = waited > _LOOKS_UNSERVED * _LOOK_SECONDS and webhook.error != NO_MQTT
        return can_send(webhook.url) or is_unserved


def _take(database: Database, is_wanted: Callable[[Webhook], bool]) -> list[Webhook]:
    with database.read() as connection:
        if not list(filter(is_wanted, list_webhooks(connection))):
            return []
    lease = _LEASE.grant()
    with database.write() as connection:
        lock_head(connection)
        wanted = filter(is_wanted, list_webhooks(connection))
        return [
            replace(each, **lease) for each in wanted if update_webhook(connection, each, **lease)
        ]


async def _deliver(database: Database, webhook: Webhook) -> None:
    """Until the webhook is gone or removed, or its lease has passed to another worker."""
    progress = Progress(database, webhook)
    sending = asyncio.create_task(
        Sender(database, webhook, progress).run()
        if can_send(webhook.url)
        else asyncio.to_thread(progress.fail, NotDelivered(NO_MQTT), is_lasting=True)
    )
    try:
        while not (await asyncio.wait([sending], timeout=_RENEW_SECONDS))[0]:
            if not await asyncio.to_thread(progress.store, until=_LEASE.end()):
                return
        sending.result()
    except StorageUnavailable:
        pass
    except Exception:  # It could not even be recorded.
        await asyncio.sleep(_LEASE.seconds)
        raise
    finally:
        sending.cancel()
        await asyncio.gather(sending, return_exceptions=True)
        with suppress(StorageUnavailable):
            await asyncio.to_thread(progress.store, holder=None, until=None)
