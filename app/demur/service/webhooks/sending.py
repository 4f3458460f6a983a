"""Sends a webhook's events in order, and gets past those that its receiver will never take."""

import asyncio
import time
from collections.abc import Sequence

from demur.ledger.callers.webhooks import EventKind, Webhook
from demur.ledger.control.alarms import last_alarm
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.service.webhooks.events import Cursor, Event, Send, next_events
from demur.service.webhooks.failures import BLAMED, NotDelivered, as_failure
from demur.service.webhooks.progress import Progress

_POLL_SECONDS, _SAVE_SECONDS = 0.25, 1.0
_MOST_TRIED = 100


class Sender:
    """The cursor is stored after the events, so a kill repeats some and loses none."""

    def __init__(self, database: Database, webhook: Webhook, progress: Progress) -> None:
        self._database, self._webhook, self._progress = database, webhook, progress
        self._stuck_kind: str | None = None
        self._last_tried_ahead = 0
        self._taken_ahead: set[tuple[str, int]] = set()

    async def run(self) -> None:
        """It returns once the receiver is gone."""
        while True:
            try:
                with as_failure():
                    return await self._send_all()
            except NotDelivered as failure:  # Before any event was sent.
                await asyncio.to_thread(self._progress.fail, failure)
                await asyncio.sleep(failure.pause(self._progress.failures))

    async def _send_all(self) -> None:
        from demur.service.webhooks.receivers import open_receiver  # Most lines have no use for it.

        progress = self._progress
        async with open_receiver(self._webhook, await asyncio.to_thread(self._ledger)) as send:
            while True:
                events = await asyncio.to_thread(self._read, self._webhook.events)
                saved = time.monotonic()
                for event in events:
                    if (event.kind, event.number) in self._taken_ahead:
                        self._taken_ahead.remove((event.kind, event.number))
                    elif failure := await _attempt(send, event):
                        await asyncio.to_thread(progress.fail, failure)
                        if failure.is_gone:
                            return
                        await self._bear(send, event, failure)
                        break
                    progress.move_past(event)
                    if progress.failures and event.data is not None and self._ends_failure(event):
                        await asyncio.to_thread(progress.recover)
                    if time.monotonic() - saved > _SAVE_SECONDS:
                        break
                if events:
                    await asyncio.to_thread(progress.store)
                if not any(event.data is not None for event in events) and len(events) < 10:
                    await asyncio.sleep(_POLL_SECONDS)

    async def _bear(self, send: Send, stuck: Event, failure: NotDelivered) -> None:
        """Pause after a failure. If it has lasted, first try the events that wait behind it."""
        progress, kinds = self._progress, self._webhook.events
        pause, self._stuck_kind = failure.pause(progress.failures), stuck.kind
        if progress.failures < BLAMED or failure.asks_for_quiet:
            return await asyncio.sleep(pause)
        end, seen = time.monotonic() + pause, await asyncio.to_thread(self._last_alarm)
        for are_alarms in (True, False):
            if are_alarms != (stuck.kind == "alarm") or failure.is_refusal(progress.failures):
                await self._try_lane(send, [k for k in kinds if (k == "alarm") == are_alarms])
        if "alarm" in kinds:
            await self._send_ahead(send)
        if progress.cursor[stuck.kind] >= stuck.number:
            return await asyncio.to_thread(progress.recover)
        await asyncio.to_thread(progress.store)
        while (left := end - time.monotonic()) > 0:
            await asyncio.sleep(min(left, _SAVE_SECONDS))
            if "alarm" in kinds and await asyncio.to_thread(self._last_alarm) > seen:
                break
        return None

    async def _try_lane(self, send: Send, kinds: Sequence[EventKind]) -> None:
        """An event is given up only if it is refused both before and after a later one is taken.

        So a receiver that refuses everything, as one with a wrong secret does, loses nothing.
        """
        progress, refused = self._progress, list[Event]()
        events = await asyncio.to_thread(self._read, kinds)
        for event in events[: min(2 ** min(progress.failures, 10), _MOST_TRIED)]:
            if refused and event.data is None:
                continue
            if failure := await _attempt(send, event):
                if not failure.is_refusal(progress.failures):
                    return
                refused.append(event)
                continue
            for earlier in refused:
                if not (failure := await _attempt(send, earlier)):
                    progress.move_past(earlier)
                elif failure.is_refusal(progress.failures):
                    await asyncio.to_thread(progress.give_up, earlier, failure)
                else:
                    return
            progress.move_past(event)
            refused.clear()

    async def _send_ahead(self, send: Send) -> None:
        """Send the alarms behind the first that is not taken, which is kept for later.

        A time-out does not show whether the event or the receiver is at fault. So one failure ends
        a turn, and the next turn goes on after it.
        """
        if not (waiting := await asyncio.to_thread(self._read, ["alarm"])):
            return
        after = {"alarm": max(waiting[0].number, self._last_tried_ahead)}
        self._last_tried_ahead = 0
        for event in await asyncio.to_thread(self._read, ["alarm"], after):
            if (event.kind, event.number) not in self._taken_ahead and await _attempt(send, event):
                self._last_tried_ahead = event.number
                return
            self._taken_ahead.add((event.kind, event.number))

    def _ends_failure(self, taken: Event) -> bool:
        """An alarm that has gone ahead does not show that the rest will be taken."""
        return taken.kind != "alarm" or self._stuck_kind in (None, "alarm")

    def _ledger(self) -> str:
        with self._database.read() as connection:
            return read_head(connection).ledger

    def _last_alarm(self) -> int:
        with self._database.read() as connection:
            return last_alarm(connection)

    def _read(self, kinds: Sequence[EventKind], after: Cursor | None = None) -> list[Event]:
        with self._database.read() as connection:
            return next_events(connection, kinds, after or self._progress.cursor)


async def _attempt(send: Send, event: Event) -> NotDelivered | None:
    try:
        if event.data is not None:
            await send(event)
    except NotDelivered as failure:
        return failure
    return None
