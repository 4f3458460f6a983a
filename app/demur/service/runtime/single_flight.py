"""A blocking call that any number of requests can wait for while it is made once."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from demur.errors import StorageUnavailable

T = TypeVar("T")


class Errand(Generic[T]):
    """It has a thread of its own, so that it never stands in line behind other work."""

    def __init__(self, name: str, work: Callable[[], T]) -> None:
        self._work = work
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix=f"demur-{name}")
        self._running: asyncio.Future[T] | None = None

    def start(self) -> asyncio.Future[T]:
        """Begin the call, unless one is under way."""
        if self._running is None or self._running.done():
            self._running = asyncio.wrap_future(self._thread.submit(self._work))
            # A failure that nobody waited for needs no report: the next call will meet it too.
            self._running.add_done_callback(lambda done: done.cancelled() or done.exception())
        return self._running

    async def result(self, seconds: float) -> T:
        running = self.start()
        await asyncio.wait([running], timeout=seconds)
        if not running.done():
            raise StorageUnavailable("The database did not answer in time.")
        if isinstance(failure := running.exception(), StorageUnavailable):
            raise StorageUnavailable(failure.detail)  # One exception would gather every traceback.
        return running.result()

    async def close(self) -> None:
        await asyncio.to_thread(self._thread.shutdown)
