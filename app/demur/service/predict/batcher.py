"""Gathers concurrent requests into groups, each of which shares a scoring pass and a commit.

There is no timer. A group starts when a thread is free and the event loop has no more requests to
read. So a lone request is served at once, and under load the groups grow.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from demur.errors import Overloaded, StorageUnavailable
from demur.service.predict.group_commit import GroupResult, Reply
from demur.service.predict.requests import DecisionRequest

# Past this many rows the commit costs little, and a larger group only delays its first request.
_GROUP_ROWS = 512
# A request takes so many iterations of the event loop to get from its socket to `submit`.
_QUIET_ITERATIONS = 2

_Job = tuple[DecisionRequest, asyncio.Future[list[bytes]]]


class Batcher:
    """Runs `decide` on threads of its own. Make it and use it on the event loop."""

    def __init__(
        self,
        decide: Callable[[Sequence[DecisionRequest]], GroupResult],
        on_logged: Callable[[int], None],
        max_rows: int,
        threads: int = 1,
    ) -> None:
        self._decide = decide
        self._on_logged = on_logged
        self._max_rows = max_rows
        self._loop = asyncio.get_running_loop()
        self._jobs: deque[_Job] = deque()
        self._rows = 0  # Waiting or being decided.
        self._threads = threads
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix="demur-decide")
        self._tasks: set[asyncio.Task[None]] = set()

    def submit(self, request: DecisionRequest) -> asyncio.Future[list[bytes]]:
        """The request's decisions, once they are committed."""
        if self._rows and self._rows + len(request.items) > self._max_rows:
            raise Overloaded(f"{self._rows:,} rows are waiting for a decision. Try again shortly.")
        future: asyncio.Future[list[bytes]] = self._loop.create_future()
        self._rows += len(request.items)
        self._jobs.append((request, future))
        if len(self._tasks) < self._threads:
            self._tasks.add(self._loop.create_task(self._drain()))
        return future

    async def close(self) -> None:
        """Answer what is waiting, and end the threads."""
        await asyncio.gather(*self._tasks)
        self._executor.shutdown()

    async def _drain(self) -> None:
        try:
            while jobs := await self._next_group():
                requests = [request for request, _ in jobs]
                result = await self._loop.run_in_executor(
                    self._executor, self._decide_group, requests
                )
                self._deliver(jobs, result)
        finally:
            self._tasks.discard(asyncio.current_task())

    async def _next_group(self) -> list[_Job]:
        """Lets the loop send its replies and read new requests first.

        It holds the interpreter's lock meanwhile, so an earlier start would finish no sooner.
        """
        quiet = 0
        while quiet < _QUIET_ITERATIONS and self._rows < _GROUP_ROWS:
            waiting = len(self._jobs)
            await asyncio.sleep(0)
            quiet = quiet + 1 if len(self._jobs) == waiting else 0
        jobs, rows = [], 0
        while self._jobs and rows < _GROUP_ROWS:
            jobs.append(self._jobs.popleft())
            rows += len(jobs[-1][0].items)
        return jobs

    def _decide_group(self, requests: list[DecisionRequest]) -> GroupResult:
        try:
            return self._decide(requests)
        except Exception as error:
            # A commit that failed may have landed all the same, so it is never tried again here.
            if len(requests) == 1 or isinstance(error, StorageUnavailable):
                return GroupResult([error] * len(requests), 0)
        # Some row broke the scoring pass. Decide each request alone, so that only its own fails.
        results = [self._decide_group([request]) for request in requests]
        replies: list[Reply] = [alone.replies[0] for alone in results]
        return GroupResult(replies, max(alone.last_id for alone in results))

    def _deliver(self, jobs: list[_Job], result: GroupResult) -> None:
        for (request, future), reply in zip(jobs, result.replies, strict=True):
            self._rows -= len(request.items)
            if future.cancelled():
                continue
            if isinstance(reply, Exception):
                future.set_exception(reply)
            else:
                future.set_result(reply)
        self._on_logged(result.last_id)
