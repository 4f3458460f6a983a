"""Timestamps, as the ledger keeps and writes them: UTC, to the millisecond."""

from datetime import UTC, datetime, timedelta

from demur.errors import InvalidInput
from demur.ledger.clock import Clock

_EPOCH = datetime.fromtimestamp(0, UTC)
_CLOCK = Clock()


def now() -> datetime:
    """The present, cut to the millisecond so that what is stored equals what is shown."""
    return from_milliseconds(milliseconds_now())


def milliseconds_now() -> int:
    return _CLOCK.nanoseconds() // 1_000_000


def from_milliseconds(count: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=count)


def stamp(moment: datetime) -> str:
    """RFC 3339 text, such as 2026-03-02T09:14:07.112Z."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(text: str, option: str) -> datetime:
    """A date or a time that a user wrote, which is in UTC unless it has an offset."""
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        in_url = " In a URL, a + is written %2B." if " " in text and option[0] != "-" else ""
        raise InvalidInput(
            f"{option} cannot be {text[:100]!r}. Write 2026-03-02, or 2026-03-02T06:00+01:00."
            + in_url,
            field=option.strip("-`"),
        ) from None
