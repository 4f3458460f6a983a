"""Leases give work to one holder until a stored time, so that what a dead one held comes free."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from demur.errors import DemurError, Overloaded
from demur.ledger.control.learning import LearningState, read_learning, update_learning
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.ledger.times import now

_WAIT_SECONDS, _POLL_SECONDS, _RENEW_SECONDS = 300.0, 0.2, 4.0


@dataclass(frozen=True)
class Lease:
    """It lasts `seconds`. An end over `slack` times as far off was stamped by a wrong clock."""

    seconds: float
    slack: int = 2

    def end(self) -> datetime:
        return now() + timedelta(seconds=self.seconds)

    def grant(self) -> dict[str, Any]:
        """The columns to store for a new holder."""
        return {"holder": secrets.token_hex(8), "until": self.end()}

    def span(self) -> tuple[datetime, datetime]:
        """It is held if its end lies between these."""
        return now(), now() + self.slack * timedelta(seconds=self.seconds)

    def is_held(self, until: datetime | None) -> bool:
        present, farthest = self.span()
        return until is not None and present < until <= farthest


TRAINING = Lease(15, slack=4)
"""A line trains one model at a time, for a refit or a recalibration, on any replica."""


def is_training(state: LearningState) -> bool:
    return state.holder is not None and TRAINING.is_held(state.until)


def update_if_held(database: Database, token: str, **changes: Any) -> None:
    with database.write() as connection:
        lock_head(connection)
        if read_learning(connection).holder == token:
            update_learning(connection, **changes)


@contextmanager
def holding(database: Database, token: str) -> Iterator[None]:
    """Renews the lease on training until the block ends, and gives it back."""
    is_over = threading.Event()

    def keep_renewing() -> None:
        while not is_over.wait(_RENEW_SECONDS):
            with suppress(DemurError):  # In an outage the lease lapses.
                update_if_held(database, token, until=TRAINING.end(), trainer_seen=now())

    renewer = threading.Thread(target=keep_renewing, name="demur-lease", daemon=True)
    renewer.start()
    try:
        yield
    finally:
        is_over.set()
        renewer.join()
        with suppress(DemurError):
            update_if_held(database, token, holder=None, until=None)


def training_lease(database: Database) -> AbstractContextManager[None]:
    """Waits for a training that is under way."""
    end = time.monotonic() + _WAIT_SECONDS
    while not (token := _take_if_free(database)):
        if time.monotonic() > end:
            raise Overloaded("Another model is being trained for this line. Try again later.")
        time.sleep(_POLL_SECONDS)
    return holding(database, token)


def _take_if_free(database: Database) -> str | None:
    with database.read() as connection:
        if is_training(read_learning(connection)):
            return None
    with database.write() as connection:
        lock_head(connection)
        if is_training(read_learning(connection)):
            return None
        update_learning(connection, **(grant := TRAINING.grant()))
    return str(grant["holder"])
