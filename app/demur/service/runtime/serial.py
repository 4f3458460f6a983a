"""Runs blocking calls one at a time, on a thread that nothing else uses."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

from demur.errors import Overloaded, StorageUnavailable

P = ParamSpec("P")
T = TypeVar("T")


class SerialExecutor:
    """Use it from the event loop. With a `limit`, it refuses a call while so many are waiting."""

    def __init__(
        self, name: str, limit: int | None = None, queue: str = "policies are waiting to be solved"
    ) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix=f"demur-{name}")
        self._limit, self._queue = limit, queue
        self._waiting = 0
        self._in_flight: dict[Callable[[], Any], asyncio.Future[Any]] = {}

    async def run(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        if self._limit is not None and self._waiting >= self._limit:
            raise Overloaded(f"{self._waiting} {self._queue}. Try again shortly.")
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(work, *args, **kwargs))
        finally:
            self._waiting -= 1

    def single_flight(self, work: Callable[[], T]) -> asyncio.Future[T]:
        """Start the call, unless it is under way already. All who ask share its result."""
        future = self._in_flight.get(work)
        if future is None or future.done():
            future = self._in_flight[work] = asyncio.wrap_future(self._thread.submit(work))
            # A failure that nobody waited for needs no report: the next call will meet it too.
            future.add_done_callback(lambda done: done.cancelled() or done.exception())
        return future

    async def query(self, work: Callable[[], T], seconds: float) -> T:
        """A single flight to the database, which counts as unavailable after `seconds`."""
        future = self.single_flight(work)
        await asyncio.wait([future], timeout=seconds)
        if not future.done():
            raise StorageUnavailable("The database did not answer in time.")
        if isinstance(failure := future.exception(), StorageUnavailable):
            raise StorageUnavailable(failure.detail)  # A shared one would gather every traceback.
        return future.result()

    async def close(self) -> None:
        """Let the call under way finish, and start no other."""
        await asyncio.to_thread(self._thread.shutdown, cancel_futures=True)
