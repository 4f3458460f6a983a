"""Takes the line's one lease on training, for a retraining that somebody asked for."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from demur.errors import DemurError, Overloaded
from demur.ledger.database import Database
from demur.ledger.head import lock_head
from demur.ledger.learning import LearningState, read_learning, update_learning
from demur.ledger.times import now
from demur.service.learning.learner import LEASE

_WAIT_SECONDS, _POLL_SECONDS, _RENEW_SECONDS = 300.0, 0.2, 4.0


@contextmanager
def training_lease(database: Database) -> Iterator[None]:
    """Waits for a training that is under way on any replica. A killed worker's lease lapses."""
    token, end = secrets.token_hex(8), time.monotonic() + _WAIT_SECONDS
    while not _claim(database, token):
        if time.monotonic() > end:
            raise Overloaded("Another model is being trained for this line. Try again later.")
        time.sleep(_POLL_SECONDS)
    is_over = threading.Event()

    def keep_renewing() -> None:
        while not is_over.wait(_RENEW_SECONDS):
            _update(database, token, until=now() + LEASE, trainer_seen=now())

    renewer = threading.Thread(target=keep_renewing, name="demur-lease", daemon=True)
    renewer.start()
    try:
        yield
    finally:
        is_over.set()
        renewer.join()
        _update(database, token, holder=None, until=None)


def _claim(database: Database, token: str) -> bool:
    with database.read() as connection:
        if _is_held(read_learning(connection)):
            return False
    with database.write() as connection:
        lock_head(connection)
        if _is_held(read_learning(connection)):
            return False
        update_learning(connection, holder=token, until=now() + LEASE)
    return True


def _is_held(state: LearningState) -> bool:
    """A time further off than any that is ever set comes from a clock that has jumped."""
    return bool(state.holder and state.until and now() < state.until < now() + 4 * LEASE)


def _update(database: Database, token: str, **changes: Any) -> None:
    with suppress(DemurError), database.write() as connection:  # In an outage the lease lapses.
        lock_head(connection)
        if read_learning(connection).holder == token:
            update_learning(connection, **changes)
