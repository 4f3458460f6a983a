"""The time limit of one solve."""

import time

from demur.errors import SolveTimeout


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._start = time.perf_counter()

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._start

    def check(self) -> None:
        if self.elapsed > self._seconds:
            raise SolveTimeout(
                f"The solve was stopped at its limit of {self._seconds:g} s, and nothing changed. "
                "Use fewer constraints, allow fewer answers, or raise the time limit."
            )
