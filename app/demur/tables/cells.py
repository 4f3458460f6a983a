"""What one cell means. Fitting and serving share this, so that both read a cell alike."""

import math
import reprlib

MISSING_NUMBERS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "none"})


def parse_number(text: str) -> float | None:
    """The finite number in a cell, NaN if the cell marks a missing one, else None."""
    try:
        number = float(text)
    except ValueError:
        return math.nan if text.strip().lower() in MISSING_NUMBERS else None
    # Python reads "2024_07" as a number, which no table means.
    return None if math.isinf(number) or "_" in text else number


def spell(value: object) -> str:
    """A class or category as text. 7 and 7.0 are both "7"; text only loses its outer spaces."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def quote(value: object) -> str:
    """A user's value for a message: quoted, printable and short."""
    # reprlib stops at a few levels of nesting, where repr would overflow the stack.
    text = reprlib.repr(value) if isinstance(value, list | dict) else repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def quote_all(values: list[str], most: int = 8) -> str:
    """The first few of some names, for a message."""
    rest = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(quote, values[:most])) + rest
