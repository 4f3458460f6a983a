"""A workbook's sheet as rows of cells.

calamine reads it, but leaves two things undone. It sets memory aside for every cell up to the last,
and aborts if there is not enough. And it does not report the merged cells of an OpenDocument file.
So each sheet's outline is read first.
"""

import datetime
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import IO
from xml.etree.ElementTree import ParseError, iterparse

from demur.errors import InvalidInput, TooLarge
from demur.messages import advice, option
from demur.tables.cells import Names, quote, quote_all
from demur.tables.reading.captions import Cells, Record
from demur.tables.reading.header import HEAD_ROWS, Wanted

MAX_CELLS = 100_000_000
_ANY_SHAPE = 5_000_000  # Cells. A larger sheet must have some filled.
_LEAST_FILLED = 0.01
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^>]*(?<!/)>""")
_BLOCK_BYTES = 2**20
ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Range = tuple[tuple[int, int], tuple[int, int]]
"""The first and the last (row, column), from 0."""


@dataclass
class _Outline:
    """A sheet's last row and column, and how many of its cells are filled."""

    rows: int = 0
    columns: int = 0
    filled: int = 0
    merged: list[Range] = field(default_factory=list)


def workbook_records(
    file: IO[bytes], sheet: str | None, wanted: Wanted, table_name: str
) -> Iterator[Record]:
    """The sheet that was asked for, or else the only one with the wanted names at its top."""
    from python_calamine import CalamineError, CalamineWorkbook

    def cells_of(name: str) -> Iterator[list[str | float]]:
        rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
        return (list(map(_workbook_cell, row)) for row in rows)

    def fitness(name: str) -> int:
        head = islice(_filled(cells_of(name)), HEAD_ROWS)
        return max((wanted.count_in(cells) for _, cells in head), default=-1)

    outlines = _check_outlines(file, table_name)
    try:
        workbook = CalamineWorkbook.from_filelike(file)
        sheets = workbook.sheet_names
        if sheet is not None:
            sheets = [_named_sheet(sheets, sheet, table_name)]
        fitnesses = [fitness(name) for name in sheets]
    except CalamineError as error:
        raise InvalidInput(f"{table_name} cannot be read as a workbook: {error}.") from None
    best = [name for name, value in zip(sheets, fitnesses, strict=True) if value == max(fitnesses)]
    if len(best) > 1 and max(fitnesses) >= 0:
        raise InvalidInput(
            f"{table_name} has several sheets that may hold the table: {quote_all(best)}. "
            + advice(
                "Name one with " + option("sheet") + ".", otherwise="Save the right one alone."
            )
        )
    ranges = workbook.get_sheet_by_name(best[0]).merged_cell_ranges
    if ranges is None and best[0] not in outlines:
        raise InvalidInput(
            f"The merged cells of {table_name} cannot be read. Save it as .xlsx or CSV."
        )
    rows = list(cells_of(best[0]))
    _fill_merged(rows, outlines[best[0]].merged if ranges is None else ranges)
    return _filled(rows)


def _filled(rows: Iterable[Cells]) -> Iterator[Record]:
    return ((n, cells) for n, cells in enumerate(rows, start=1) if cells.count("") < len(cells))


def _workbook_cell(value: object) -> str | float:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return value.isoformat() if isinstance(value, datetime.date) else str(value).strip()


def _named_sheet(sheets: list[str], asked: str, table_name: str) -> str:
    numbered = {str(number): name for number, name in enumerate(sheets, start=1)}
    if (name := Names(sheets).find(asked) or numbered.get(asked)) is None:
        raise InvalidInput(
            option("sheet") + f" names {quote(asked)}, but the sheets of {table_name} are "
            f"{quote_all(sheets, most=40)}."
        )
    return name


def _fill_merged(rows: list[list[str | float]], ranges: Sequence[Range]) -> None:
    """Copy each range's value, which a workbook stores once, to its other cells.

    A row or column that exists only for the layout stays empty, and a title stays one cell.
    """
    if not ranges:
        return
    in_row = [len(cells) - cells.count("") for cells in rows]
    in_column = Counter(place for cells in rows for place, cell in enumerate(cells) if cell != "")
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= len(rows[top]) or (value := rows[top][left]) == "":
            continue
        across = range(left + 1, min(right + 1, len(rows[top]))) if in_row[top] > 1 else ()
        places = [left, *(place for place in across if in_column[place] > 1)]
        for row in range(top, min(bottom + 1, len(rows))):
            for place in places if in_row[row] else ():
                rows[row][place] = value


def _check_outlines(file: IO[bytes], table_name: str) -> dict[str, _Outline]:
    """What cannot be read here is left to calamine, which says why. An .xls sheet is small."""
    outlines = {}
    with suppress(zipfile.BadZipFile, ParseError, ValueError), zipfile.ZipFile(file) as archive:
        for name, sheet in _outlines(archive):
            outlines[name], most = sheet, max(_ANY_SHAPE, sheet.filled / _LEAST_FILLED)
            if sheet.rows * sheet.columns > min(MAX_CELLS, most):
                raise TooLarge(
                    f"A sheet of {table_name} reaches to row {sheet.rows:,} and column "
                    f"{sheet.columns:,}, with {sheet.filled:,} cells filled. Delete what lies far "
                    "from the table (Ctrl+End goes there), or save the table as CSV.",
                    limit=MAX_CELLS,
                )
    file.seek(0)
    return outlines


def _outlines(archive: zipfile.ZipFile) -> Iterator[tuple[str, _Outline]]:
    for name in archive.namelist():
        if name == "content.xml":
            with archive.open(name) as content:
                yield from _ods_outlines(content)
        elif "sheet" in name.lower() and name.lower().endswith(".xml"):
            with archive.open(name) as content:
                yield name, _xlsx_outline(content)


def _xlsx_outline(content: IO[bytes]) -> _Outline:
    rows, columns, filled, rest = 0, 0, 0, b""
    while block := content.read(_BLOCK_BYTES):
        text = rest + block
        end = text.rfind(b">") + 1
        if cells := _FILLED_CELL.findall(text, 0, end):
            letters, numbers = map(set, zip(*cells, strict=True))
            rows, columns = max(rows, *map(int, numbers)), max(columns, *map(_column, letters))
        filled, rest = filled + len(cells), text[end:][-_BLOCK_BYTES:]
    return _Outline(rows, columns, filled)


def _column(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))


def _ods_outlines(content: IO[bytes]) -> Iterator[tuple[str, _Outline]]:
    sheet, row = _Outline(), 0
    for _, element in iterparse(content):
        if element.tag == f"{ODS_TABLE}table":
            yield element.get(f"{ODS_TABLE}name", ""), sheet
            sheet, row = _Outline(), 0
        elif element.tag == f"{ODS_TABLE}table-row":
            top, column = row, 0
            row += int(element.get(f"{ODS_TABLE}number-rows-repeated", 1))
            for cell in element:
                down, across, repeats = (
                    int(cell.get(f"{ODS_TABLE}number-{name}", 1))
                    for name in ("rows-spanned", "columns-spanned", "columns-repeated")
                )
                if down > 1 or across > 1:
                    last = top + down - 1, column + across * repeats - 1
                    sheet.merged.append(((top, column), last))
                column += repeats
                if len(cell) or any(name.endswith("value-type") for name in cell.attrib):
                    sheet.rows, sheet.columns = row, max(sheet.columns, column)
                    sheet.filled += 1
            element.clear()
