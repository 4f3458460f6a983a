"""Whether a decision could be logged now. A database that reads may still refuse to write."""

import time

from demur.errors import StorageUnavailable
from demur.ledger.engine.database import Database
from demur.ledger.log.decisions import probe_logging
from demur.service.active import Active, Snapshot
from demur.service.extras import require_extras

_TRUST_SUCCESS_SECONDS = 0.5
# A nearly full disk can take the probe's small row and refuse real ones, so a real failure
# outweighs the probe for a while.
_TRUST_FAILURE_SECONDS = 2.0


def check_ready(database: Database, active: Active) -> Snapshot:
    """The active snapshot. Unless a write has just succeeded, this makes a trial one."""
    last = database.last_write
    age = time.monotonic() - last.at
    if last.failure and age < _TRUST_FAILURE_SECONDS:
        raise StorageUnavailable(last.failure)
    if age > _TRUST_SUCCESS_SECONDS:
        probe_logging(database)
    snapshot = active.refresh()
    require_extras(snapshot.model)
    return snapshot
