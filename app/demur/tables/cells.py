"""What one cell means. Fitting and serving share this, so that both read a cell alike."""

import math
import re
import reprlib
import struct
from collections.abc import Iterable
from functools import cached_property
from typing import Any
from unicodedata import normalize

import orjson

MISSING_TEXT = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null"})
MISSING_NUMBERS = MISSING_TEXT | {"none"}  # "none" can be a real category.
UNNAMED = "Unnamed: "  # With its place, the name of a column that the header leaves empty.

_TOTALS = frozenset({"total", "totals", "grand total", "sum"})
_TRUTHS = {"true": "1", "false": "0", "1": "true", "0": "false"}
_WHOLE = re.compile(r"(-?\d+)\.0+")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED = re.compile(r"\s*[+-](\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?\s*")
_BRIEF = reprlib.Repr()
_BRIEF.maxlevel, _BRIEF.maxstring, _BRIEF.maxother, _BRIEF.maxlong = 3, 80, 80, 80

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def parse_number(text: str) -> float | None:
    """The finite number in a cell, NaN if the cell marks a missing one, else None."""
    try:
        number = float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan if text.strip().lower() in MISSING_NUMBERS else None
    # Python reads "2024_07" as a number, which no table means.
    return None if math.isinf(number) or "_" in text else number


def spell(value: object) -> str:
    """A class or category as text. 7 and 7.0 are both "7".

    Text loses its outer spaces, and an accent is joined to its letter.
    """
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return normalize("NFC", str(value).strip())


def fold(text: str) -> str:
    """What the spellings of one name have in common, whatever their case, spacing and padding."""
    folded = " ".join(normalize("NFKC", text).casefold().split())
    folded = folded.rstrip(".\0") or folded
    return whole[1] if (whole := _WHOLE.fullmatch(folded)) else folded


def says_total(cell: object) -> bool:
    """Whether a cell is a caption such as "Total:"."""
    return fold(spell(cell)).rstrip(":") in _TOTALS


class Names:
    """Finds a name as it is spelt or, if only one name folds like it, in another spelling."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)
        self._folded: dict[str, str | None] = {}
        for name in self._exact:
            key = fold(name)
            self._folded[key] = None if key in self._folded else name

    def find(self, text: str) -> str | None:
        return text if text in self._exact else self._folded.get(fold(text))


class Values(Names):
    """Classes or categories. 1 and 0 are also True and False, unless other numbers are values.

    A fraction is also found if either side has been through 32 bits: 0.6 and 0.6000000238418579.
    """

    def find(self, text: str) -> str | None:
        found = super().find(text)
        if found is None and (other := _TRUTHS.get(fold(text))) and not self._counts:
            return self._folded.get(other)
        if found is None and self._fractions:
            return self._fractions.get(_in_32_bits(text))
        return found

    @cached_property
    def _fractions(self) -> dict[bytes | None, str | None]:
        fractions: dict[bytes | None, str | None] = {}
        for name in self._exact:
            if key := _in_32_bits(name):
                fractions[key] = None if key in fractions else name
        return fractions

    @cached_property
    def _counts(self) -> bool:
        numbers = (parse_number(name) for name in self._folded if name not in _TRUTHS)
        return any(number is not None and not math.isnan(number) for number in numbers)


def _in_32_bits(text: str) -> bytes | None:
    """None unless the text is a number that 32 bits hold as a fraction."""
    number = parse_number(text)
    is_fraction = number is not None and abs(number) < 2**23 and not number.is_integer()
    return struct.pack("f", number) if is_fraction else None


def spreadsheet_cell(value: object) -> object:
    """A value for a CSV file. Text that a spreadsheet would run gets an apostrophe in front."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) and not _SIGNED.fullmatch(value) else value
    return orjson.dumps(value).decode() if isinstance(value, bool | list | dict) else value


def quote(value: object) -> str:
    """A user's value for a message: quoted, printable and short, however large or deep it is."""
    try:
        text = _BRIEF.repr(value)
    except ValueError:  # Python refuses to format an integer of thousands of digits.
        text = "a very long number"
    return text if len(text) <= 80 else f"{text[:77]}..."


def quote_all(values: list[str], most: int = 8) -> str:
    """The first few of some names, for a message."""
    rest = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(quote, values[:most])) + rest


def read_flag(cell: Any) -> Any:
    """Yes or no, as a table or a form spells it, or else the cell as it is."""
    return _FLAGS.get(fold(str(cell)), cell)
