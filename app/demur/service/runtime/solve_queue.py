"""Runs solves one at a time, away from the event loop and from the threads that decide."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from demur.errors import Overloaded

P = ParamSpec("P")
T = TypeVar("T")


class SolveQueue:
    """A bounded queue before one thread. Use it from the event loop."""

    def __init__(self, name: str, limit: int) -> None:
        self._executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix=f"demur-{name}")
        self._limit = limit
        self._waiting = 0

    async def run(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        if self._waiting >= self._limit:
            raise Overloaded(
                f"{self._waiting} policies are waiting to be solved. Try again shortly."
            )
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._executor.submit(work, *args, **kwargs))
        finally:
            self._waiting -= 1

    async def close(self) -> None:
        """Let the solve under way finish, and start no other."""
        await asyncio.to_thread(self._executor.shutdown, cancel_futures=True)
