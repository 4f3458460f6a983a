"""Merged cells. A workbook stores the value once, though it stands for every cell of the range."""

import zipfile
from collections import Counter
from collections.abc import Sequence
from typing import IO
from xml.etree.ElementTree import iterparse

Range = tuple[tuple[int, int], tuple[int, int]]
"""The first and the last (row, column), from 0."""

ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def fill_merged(rows: list[list[str | float]], ranges: Sequence[Range]) -> None:
    """Copy each range's value to its other cells.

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


def ods_ranges(file: IO[bytes], sheet: str) -> list[Range]:
    """The merged ranges of an OpenDocument sheet, which calamine does not report."""
    ranges: list[Range] = []
    row = 0
    with zipfile.ZipFile(file) as archive, archive.open("content.xml") as content:
        for _, element in iterparse(content):
            if element.tag == f"{ODS_TABLE}table":
                if element.get(f"{ODS_TABLE}name") == sheet:
                    return ranges
                ranges, row = [], 0
            elif element.tag == f"{ODS_TABLE}table-row":
                column = 0
                for cell in element:
                    down, across, repeats = (
                        int(cell.get(f"{ODS_TABLE}number-{name}", 1))
                        for name in ("rows-spanned", "columns-spanned", "columns-repeated")
                    )
                    if down > 1 or across > 1:
                        last = column + across * repeats - 1
                        ranges.append(((row, column), (row + down - 1, last)))
                    column += repeats
                row += int(element.get(f"{ODS_TABLE}number-rows-repeated", 1))
                element.clear()
    return []
