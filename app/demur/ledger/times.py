"""Timestamps, as the ledger keeps and writes them: UTC, to the millisecond."""

import time
from datetime import UTC, datetime, timedelta

_EPOCH = datetime.fromtimestamp(0, UTC)


def now() -> datetime:
    """The present, cut to the millisecond so that what is stored equals what is shown."""
    return from_milliseconds(milliseconds_now())


def milliseconds_now() -> int:
    return time.time_ns() // 1_000_000


def from_milliseconds(count: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=count)


def stamp(moment: datetime) -> str:
    """RFC 3339 text, such as 2026-03-02T09:14:07.112Z."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
