"""Text files and workbooks as rows of cells, before any row is known to be the header."""

import csv
import datetime
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import IO
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from demur.errors import InvalidInput, TooLarge
from demur.messages import advice, option
from demur.tables.cells import Names, quote, quote_all
from demur.tables.reading.captions import Cells
from demur.tables.reading.far_cells import refuse_far_cells
from demur.tables.reading.header import HEAD_ROWS, Wanted
from demur.tables.reading.merged import fill_merged, ods_ranges
from demur.tables.reading.options import ReadOptions
from demur.tables.reading.other_formats import refuse_other_formats

MAX_COLUMNS = 10_000
MAX_LINE = 4_000_000  # Characters.
SEPARATORS = "\t;|,"  # In order of preference: a comma is the likeliest to be part of a name.
_SNIFFED = 2_000  # Characters of a line.

Records = Iterator[tuple[int, Cells]]
"""The rows that are not empty, each with its number as a spreadsheet counts it."""


@dataclass(frozen=True)
class Grid:
    """Cells are text without its outer spaces or, in a workbook, numbers."""

    records: Records
    separator: str | None = None


def text_grid(file: IO[bytes], options: ReadOptions, wanted: Wanted, table_name: str) -> Grid:
    lines = text_lines(file, options.encoding, table_name)
    head = list(islice(lines, HEAD_ROWS))
    refuse_other_formats(head, SEPARATORS, wanted, table_name)
    separator = options.separator or _header_separator(head, wanted)
    return Grid(_records(chain(head, lines), separator, table_name), separator)


def workbook_grid(file: IO[bytes], options: ReadOptions, wanted: Wanted, table_name: str) -> Grid:
    """The sheet that was asked for, or else the only one with the wanted names at its top."""
    from python_calamine import CalamineError, CalamineWorkbook

    def cells_of(name: str) -> Iterator[list[str | float]]:
        rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
        return (list(map(_workbook_cell, row)) for row in rows)

    def fitness(name: str) -> int:
        head = islice(_filled(cells_of(name)), HEAD_ROWS)
        return max((wanted.count_in(cells) for _, cells in head), default=-1)

    refuse_far_cells(file, table_name)
    try:
        workbook = CalamineWorkbook.from_filelike(file)
        sheets = workbook.sheet_names
        if options.sheet is not None:
            sheets = [_named_sheet(sheets, options.sheet, table_name)]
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
    try:
        ranges = ods_ranges(file, best[0]) if ranges is None else ranges
    except (BadZipFile, KeyError, ParseError, ValueError):
        raise InvalidInput(
            f"The merged cells of {table_name} cannot be read. Save it as .xlsx or CSV."
        ) from None
    rows = list(cells_of(best[0]))
    fill_merged(rows, ranges)
    return Grid(_filled(rows))


def _filled(rows: Iterable[Cells]) -> Records:
    return ((n, cells) for n, cells in enumerate(rows, start=1) if cells.count("") < len(cells))


def text_lines(file: IO[bytes], encoding: str | None, table_name: str) -> Iterator[str]:
    try:
        text = io.TextIOWrapper(file, encoding or "utf-8", newline="")
        for line in iter(partial(text.readline, MAX_LINE + 1), ""):
            if len(line) >= MAX_COLUMNS and max(map(line.count, SEPARATORS)) >= MAX_COLUMNS:
                raise TooLarge(
                    f"{table_name} has more than {MAX_COLUMNS:,} columns.", limit=MAX_COLUMNS
                )
            if len(line) > MAX_LINE:
                raise TooLarge(
                    f"{table_name} has a line of over {MAX_LINE:,} characters.", limit=MAX_LINE
                )
            if encoding:
                line.encode()  # UTF-7 can give half of a surrogate pair, which is no text.
            yield line.removeprefix("\ufeff")
    except UnicodeError:
        remedy = advice(
            "Name its encoding with "
            + option("encoding")
            + ": cp1252 for Excel's CSV in western languages, or utf-16 for its Unicode text.",
            otherwise="Save it as UTF-8.",
        )
        raise InvalidInput(f"{table_name} is not {encoding or 'UTF-8'} text. " + remedy) from None


def _header_separator(head: list[str], wanted: Wanted) -> str:
    """The separator of the line most like a header. Titles above it may have another."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    best, separator = (0, 0), ","
    for line in head:
        with suppress(csv.Error):  # The line is one cell.
            delimiter = sniffer.sniff(line[:_SNIFFED].rstrip("\r\n"), SEPARATORS).delimiter
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if (likeness := (wanted.count_in(cells), len(cells))) > best:
                best, separator = likeness, delimiter
    return separator


def _records(lines: Iterator[str], separator: str, table_name: str) -> Records:
    number = 0
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for number, row in enumerate(rows, start=1):
            cells = list(map(str.strip, row))
            if any(cells):
                yield number, cells
    except csv.Error as error:
        raise InvalidInput(
            f"{table_name} cannot be split into cells at row {number + 1}: {error}. Look there "
            "for a quotation mark that is not closed, or not doubled inside a quoted cell."
        ) from None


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
