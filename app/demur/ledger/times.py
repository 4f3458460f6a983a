"""Moments, as the ledger keeps and writes them: UTC, to the millisecond."""

from datetime import UTC, datetime


def now() -> datetime:
    """The present, cut to the millisecond so that what is stored equals what is shown."""
    moment = datetime.now(UTC)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def stamp(moment: datetime) -> str:
    """RFC 3339 text, such as 2026-03-02T09:14:07.112Z."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
