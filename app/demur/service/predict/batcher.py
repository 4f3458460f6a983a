"""Gathers concurrent requests into groups, each of which shares a scoring pass and a commit.

There is no timer: one thread takes whatever is waiting. A lone request is served at once, and under
load each group holds what arrived while the one before was decided.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Sequence

from demur.errors import Overloaded, StorageUnavailable
from demur.service.predict.group_commit import GroupResult, Reply
from demur.service.predict.requests import DecisionRequest

# Past this many rows the commit costs little, and a larger group only delays its first request.
_GROUP_ROWS = 1024

_Job = tuple[DecisionRequest, asyncio.Future[list[bytes]]]


class Batcher:
    """Runs `decide` on its own thread. Make it and use it on the event loop."""

    def __init__(
        self,
        decide: Callable[[Sequence[DecisionRequest]], GroupResult],
        on_logged: Callable[[int], None],
        max_rows: int,
    ) -> None:
        self._decide = decide
        self._on_logged = on_logged
        self._max_rows = max_rows
        self._loop = asyncio.get_running_loop()
        self._jobs: deque[_Job] = deque()
        self._rows = 0  # Waiting or being decided. Only the event loop touches it.
        self._wake = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="demur-decide", daemon=True)
        self._thread.start()

    def submit(self, request: DecisionRequest) -> asyncio.Future[list[bytes]]:
        """The request's decisions, once they are committed."""
        if self._rows and self._rows + len(request.items) > self._max_rows:
            raise Overloaded(f"{self._rows:,} rows are waiting for a decision. Try again shortly.")
        future: asyncio.Future[list[bytes]] = self._loop.create_future()
        self._rows += len(request.items)
        self._jobs.append((request, future))
        if not self._wake.is_set():
            self._wake.set()
        return future

    async def close(self) -> None:
        """Answer what is waiting, and end the thread."""
        self._closing = True
        self._wake.set()
        await asyncio.to_thread(self._thread.join)

    def _work(self) -> None:
        while self._jobs or not self._closing:
            if not self._jobs:
                self._wake.wait()
                self._wake.clear()
                continue
            jobs, rows = [], 0
            while self._jobs and rows < _GROUP_ROWS:
                jobs.append(self._jobs.popleft())
                rows += len(jobs[-1][0].items)
            done = self._decide_group([request for request, _ in jobs])
            self._loop.call_soon_threadsafe(self._deliver, jobs, done)

    def _decide_group(self, requests: list[DecisionRequest]) -> GroupResult:
        try:
            return self._decide(requests)
        except Exception as error:
            # A commit that failed may have landed all the same, so it is never tried again here.
            if len(requests) == 1 or isinstance(error, StorageUnavailable):
                return GroupResult([error] * len(requests), 0)
        # Some row broke the scoring pass. Decide each request alone, so that only its own fails.
        groups = [self._decide_group([request]) for request in requests]
        replies: list[Reply] = [alone.replies[0] for alone in groups]
        return GroupResult(replies, max(alone.last_id for alone in groups))

    def _deliver(self, jobs: list[_Job], done: GroupResult) -> None:
        for (request, future), reply in zip(jobs, done.replies, strict=True):
            self._rows -= len(request.items)
            if future.cancelled():
                continue
            if isinstance(reply, Exception):
                future.set_exception(reply)
            else:
                future.set_result(reply)
        self._on_logged(done.last_id)
