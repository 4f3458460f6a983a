"""Normalises decimal marks and thousands separators: 1.234,5 becomes 1234.5."""

import re
from collections.abc import Collection, Mapping

import pandas as pd

from demur.errors import InvalidInput
from demur.messages import advice, option
from demur.tables.cells import quote
from demur.tables.schema.columns import infer_kind
from demur.tables.schema.missing import MissingValues

_SIGN = "[-+\N{MINUS SIGN}]?"
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'\N{RIGHT SINGLE QUOTATION MARK}"
_OTHER = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}


def _number(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER[mark]}{_SPACES}]\d{{3}})+"
    return rf"{_SIGN}(?:(?:{grouped}|\d+)(?:[{mark}]\d+)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"


def _cells(pattern: str) -> re.Pattern[str]:
    """Matches whole cells in a column that was joined by line ends."""
    return re.compile(f"^{pattern}$", re.MULTILINE)


_NUMBER = {mark: _cells(_number(mark)) for mark in _OTHER}
# Cells that can be read only with this decimal mark, and those whose mark may separate thousands.
_PROOF = {
    mark: _cells(rf"(?=.*[.,])(?!{_number(_OTHER[mark])}$){_number(mark)}") for mark in _OTHER
}
_DOUBT = {mark: _cells(rf"{_SIGN}[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in _OTHER}
_UNUSUAL = re.compile(f"[,{_SPACES}]")
_PLAIN = {
    mark: str.maketrans({mark: ".", **dict.fromkeys(_OTHER[mark] + _SPACES)}) for mark in _OTHER
}


class Decimals:
    """Learns a table's decimal mark from the first chunk that shows it, and keeps to it.

    numbers  the columns of numbers, if a model says which they are
    text     otherwise, the columns that are known not to be
    missing  values that say nothing of a column's kind
    """

    def __init__(
        self,
        mark: str | None,
        separator: str | None,
        table_name: str,
        *,
        numbers: Collection[str] | None,
        text: Collection[str],
        missing: MissingValues,
    ) -> None:
        self._mark, self._stated, self._missing = mark, mark is not None, missing
        # Semicolons are how spreadsheets save where the comma is the decimal mark.
        self._point_is_usual = separator != ";"
        self._table_name, self._numbers, self._text = table_name, numbers, text

    def respell(self, chunk: pd.DataFrame) -> pd.DataFrame:
        names = [name for name in chunk.columns if name not in self._text]
        joined = {
            name: _join(self._present(chunk[name]))
            for name in (names if self._numbers is None else self._numbers)
            if chunk[name].dtype == object
        }
        unusual = {name for name, text in joined.items() if _UNUSUAL.search(text)}
        if self._numbers is None:
            worded = {name for name in unusual if not _mostly_numbers(joined[name])}
            joined = {name: text for name, text in joined.items() if name not in worded}
            unusual -= worded
        if self._mark is None and (unusual or not self._point_is_usual):
            self._mark = self._settle(chunk, joined)
        mark = self._mark or "."
        for name, text in joined.items():
            if name in unusual or (mark == "," and "." in text):
                chunk[name] = self._respell_column(chunk[name], text, mark)
        return chunk

    def _settle(self, chunk: pd.DataFrame, joined: Mapping[str, str]) -> str | None:
        text = "\n".join(joined.values())
        points = len(_PROOF["."].findall(text))
        if self._point_is_usual:
            points += len(_DOUBT["."].findall(text))
        # Several points do not prove a decimal comma: 10.100.200 may be a part number.
        commas = sum("," in cell for cell in _PROOF[","].findall(text))
        if points or commas:
            return "," if commas > points else "."
        for name, text in joined.items():
            if doubt := _DOUBT[","].search(text) or _DOUBT["."].search(text):
                raise self._ambiguous(chunk[name], doubt[0])
        return None

    def _respell_column(self, column: pd.Series, text: str, mark: str) -> pd.Series:
        other = _OTHER[mark]
        if mark == "," and "," not in text and _PROOF["."].search(text):
            return column  # It uses decimal points, as one pasted from an instrument may.
        if not self._stated and mark in text and (doubt := _DOUBT[other].search(text)):
            raise self._ambiguous(column, doubt[0])
        is_number, plain = _NUMBER[mark].fullmatch, _PLAIN[mark]
        cells = [
            cell.translate(plain) if isinstance(cell, str) and is_number(cell) else cell
            for cell in column.tolist()
        ]
        respelt = pd.Series(cells, index=column.index, dtype=object)
        is_numeric = self._numbers is not None or infer_kind(self._present(respelt)) == "number"
        return respelt if is_numeric else column

    def _present(self, column: pd.Series) -> pd.Series:
        return column[~self._missing.find(column)] if self._missing.values else column

    def _ambiguous(self, column: pd.Series, cell: str) -> InvalidInput:
        mark = "," if "," in cell else "."
        row = next(row for row, value in column.items() if cell in str(value).split("\n"))
        first, second = _MARK_NAMES[mark], _MARK_NAMES[_OTHER[mark]]
        meanings = f": `{first}` for the first meaning, `{second}` for the second"
        return InvalidInput(
            f"{self._table_name} has {quote(cell)} in row {row} of column {quote(column.name)}, "
            f"which may mean {cell.replace(mark, '.')} or {cell.replace(mark, '')}. "
            "Correct the cell"
            + advice(", or name the decimal mark with " + option("decimal") + meanings)
            + "."
        )


def _join(column: pd.Series) -> str:
    return "\n".join([cell for cell in column.tolist() if isinstance(cell, str) and cell])


def _mostly_numbers(text: str) -> bool:
    return 2 * max(len(pattern.findall(text)) for pattern in _NUMBER.values()) > text.count("\n")
