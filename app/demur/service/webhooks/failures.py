"""A try that failed, and how long to wait for the next."""

import random

TIMEOUT_SECONDS = 15.0
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 300.0


class NotDelivered(Exception):
    """`why` completes "The webhook failed: ...". It leaves out the secret address."""

    def __init__(self, why: str, retry_after: float = 0.0, *, is_gone: bool = False) -> None:
        super().__init__(why)
        self.why, self.retry_after, self.is_gone = why, retry_after, is_gone

    def pause(self, failures: int) -> float:
        """It doubles with each failure in a row, with jitter."""
        doubled = _FIRST_PAUSE * 2 ** min(failures - 1, 20) * random.uniform(1, 1.2)
        return float(min(max(doubled, self.retry_after), _LONGEST_PAUSE))
