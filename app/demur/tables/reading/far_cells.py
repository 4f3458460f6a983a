"""Refuses a workbook with a stray cell far from its table, before it is read.

calamine sets memory aside for every cell up to the last, and aborts if there is not enough.
"""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import IO
from xml.etree.ElementTree import ParseError, iterparse

from demur.errors import TooLarge
from demur.tables.reading.merged import ODS_TABLE

MAX_CELLS = 100_000_000
_ANY_SHAPE = 5_000_000  # Cells. A larger sheet must have some filled.
_LEAST_FILLED = 0.01
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^>]*(?<!/)>""")
_BLOCK_BYTES = 2**20

Extent = tuple[int, int, int]
"""A sheet's last row, its last column, and the number of its cells that are filled."""


def refuse_far_cells(file: IO[bytes], table_name: str) -> None:
    """What cannot be read here is left to calamine, which says why. An .xls sheet is small."""
    with suppress(zipfile.BadZipFile, ParseError, ValueError), zipfile.ZipFile(file) as archive:
        for rows, columns, filled in _extents(archive):
            if rows * columns > min(MAX_CELLS, max(_ANY_SHAPE, filled / _LEAST_FILLED)):
                raise TooLarge(
                    f"A sheet of {table_name} reaches to row {rows:,} and column {columns:,}, with "
                    f"{filled:,} cells filled. Delete what lies far from the table (Ctrl+End goes "
                    "there), or save the table as CSV.",
                    limit=MAX_CELLS,
                )
    file.seek(0)


def _extents(archive: zipfile.ZipFile) -> Iterator[Extent]:
    for name in archive.namelist():
        if name == "content.xml":
            with archive.open(name) as content:
                yield from _ods_extents(content)
        elif "sheet" in name.lower() and name.lower().endswith(".xml"):
            with archive.open(name) as content:
                yield _xlsx_extent(content)


def _xlsx_extent(content: IO[bytes]) -> Extent:
    rows, columns, filled, rest = 0, 0, 0, b""
    while block := content.read(_BLOCK_BYTES):
        text = rest + block
        end = text.rfind(b">") + 1
        if cells := _FILLED_CELL.findall(text, 0, end):
            letters, numbers = map(set, zip(*cells, strict=True))
            rows, columns = max(rows, *map(int, numbers)), max(columns, *map(_column, letters))
        filled, rest = filled + len(cells), text[end:][-_BLOCK_BYTES:]
    return rows, columns, filled


def _column(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))


def _ods_extents(content: IO[bytes]) -> Iterator[Extent]:
    row = rows = columns = filled = 0
    for _, element in iterparse(content):
        if element.tag == f"{ODS_TABLE}table":
            yield rows, columns, filled
            row = rows = columns = filled = 0
        elif element.tag == f"{ODS_TABLE}table-row":
            down = int(element.get(f"{ODS_TABLE}number-rows-repeated", 1))
            row, column = row + down, 0
            for cell in element:
                column += int(cell.get(f"{ODS_TABLE}number-columns-repeated", 1))
                if len(cell) or any(name.endswith("value-type") for name in cell.attrib):
                    rows, columns, filled = row, max(columns, column), filled + 1
            element.clear()
