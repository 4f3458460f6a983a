"""Timestamps, as the ledger keeps and writes them: UTC, to the millisecond."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BeforeValidator

from demur.errors import InvalidInput
from demur.ledger.clock import CLOCK

SKEW = timedelta(minutes=1)  # How far another machine's clock may be ahead, and still be right.

_EPOCH = datetime.fromtimestamp(0, UTC)
# Python takes any character between a date and a time, and would read 2026-03-02+01:00 as 1 am.
_ISO = re.compile(r"\d{4}-?(\d\d-?\d\d|W\d\d(-?\d)?)([T ][\d:.,]+ ?(Z|[+-][\d:]+)?)?")
_LOST_PLUS = re.compile(r" \d\d(:?\d\d)?$")


def now() -> datetime:
    """The present, cut to the millisecond so that what is stored equals what is shown."""
    return from_milliseconds(milliseconds_now())


def milliseconds_now() -> int:
    return CLOCK.nanoseconds() // 1_000_000


def from_milliseconds(count: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=count)


def read_time(text: object, *, needs_offset: bool = True) -> datetime:
    """The one reader of the times that users write. Raises ValueError, with the remedy.

    Unless it `needs_offset`, a date or a time without one is in UTC. Digits alone are a date, and
    never a count of seconds.
    """
    try:
        if not (isinstance(text, str) and _ISO.fullmatch(text := text.strip().upper())):
            raise ValueError
        moment = datetime.fromisoformat(text)
        if needs_offset and not moment.tzinfo:
            raise ValueError
    except ValueError:
        forms = "a time with an offset, as in" if needs_offset else "2026-03-02, or"
        in_url = ". In a URL, a + is written %2B" if _LOST_PLUS.search(str(text)[:100]) else ""
        raise ValueError(f"Write {forms} 2026-03-02T06:00+01:00{in_url}") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("The time is outside the calendar") from None


def parse_time(text: str, option: str) -> datetime:
    """A date or a time for this option, which is in UTC unless it has an offset."""
    try:
        return in_utc(read_time(text, needs_offset=False))
    except ValueError as error:
        detail = f"{option} cannot be {text[:100]!r}. {error}."
        raise InvalidInput(detail, field=option.strip("-`")) from None


# pydantic alone would take 20990101 for seconds since 1970.
Bound = Annotated[AwareDatetime, BeforeValidator(lambda text: read_time(text))]
"""A time in a request. It is only compared, so it may lie at the very end of the calendar."""
Moment = Annotated[Bound, AfterValidator(in_utc)]
