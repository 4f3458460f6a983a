"""Text as rows of cells: separated as in CSV, or JSON Lines with an object for each row."""

import csv
import json
import math
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import IO, Any

from demur.errors import InvalidInput, TooLarge
from demur.messages import advice, option
from demur.tables.cells import spell
from demur.tables.reading.captions import Record
from demur.tables.reading.header import HEAD_ROWS, OTHER_TEXT, Wanted

MAX_COLUMNS = 10_000
MAX_LINE = 4_000_000  # Characters.
SEPARATORS = "\t;|,"  # In order of preference: a comma is the likeliest to be part of a name.


def separated_records(
    lines: Iterator[str], stated: str | None, wanted: Wanted, table_name: str
) -> tuple[Iterator[Record], str]:
    """The rows of CSV or the like, and its separator."""
    head = list(islice(lines, HEAD_ROWS))
    separator = stated or _find_separator(head, wanted)
    return _split(chain(head, lines), separator, table_name), separator


def json_records(
    text: IO[str], encoding: str | None, table_name: str
) -> tuple[Iterator[Record], list[str]]:
    """The rows of JSON Lines, and their names. It is read twice, as any line may bring a name."""
    names: dict[str, None] = {}
    for _, cells in _objects(text_lines(text, encoding, table_name), table_name):
        names.update(dict.fromkeys(cells))
        if len(names) > MAX_COLUMNS:
            raise _too_wide(table_name)
    if not names:
        raise InvalidInput(f"{table_name} is empty: it needs an object on each line.")
    text.seek(0)
    rows = _objects(text_lines(text, encoding, table_name), table_name)
    return ((n, [cells.get(name, "") for name in names]) for n, cells in rows), list(names)


def text_lines(text: IO[str], encoding: str | None, table_name: str) -> Iterator[str]:
    try:
        for line in iter(partial(text.readline, MAX_LINE + 1), ""):
            if len(line) >= MAX_COLUMNS and max(map(line.count, SEPARATORS)) >= MAX_COLUMNS:
                raise _too_wide(table_name)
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


def _find_separator(head: list[str], wanted: Wanted) -> str:
    """The one that sets the wanted names apart in the widest row, or else splits the most lines.

    `csv.Sniffer` asks that all lines agree, which a title above the header does not.
    """

    def fit(separator: str) -> tuple[tuple[int, int], int]:
        split = partial(csv.reader, delimiter=separator, skipinitialspace=True)
        rows = [next(split([line[: csv.field_size_limit()]]), []) for line in head]
        named = [(count, len(cells)) for cells in rows if (count := wanted.count_in(cells))]
        return max(named, default=(0, 0)), sum(len(cells) > 1 for cells in rows)

    text = "".join(head)
    return max((each for each in SEPARATORS if each in text), key=fit, default=",")


def _split(lines: Iterator[str], separator: str, table_name: str) -> Iterator[Record]:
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
            + OTHER_TEXT
        ) from None


def _objects(lines: Iterator[str], table_name: str) -> Iterator[tuple[int, dict[str, str | float]]]:
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            if "\\u" in line:  # Half of a surrogate pair is no text.
                json.dumps(row, ensure_ascii=False).encode()
            cells = dict(_cells(row, "")) if isinstance(row, dict) else None
        except (ValueError, RecursionError):
            cells = None
        if cells is None:
            raise InvalidInput(
                f"Line {number} of {table_name} is not a JSON object. JSON Lines has one whole "
                'object on each line, such as {"width": 2.1, "label": "ok"}.'
            )
        yield number, cells


def _cells(row: dict[str, Any], prefix: str) -> Iterator[tuple[str, str | float]]:
    """A member of an inner object is the column OUTER.INNER."""
    for key, value in row.items():
        name = prefix + spell(key)
        if isinstance(value, dict):
            yield from _cells(value, f"{name}.")
        elif isinstance(value, float):
            yield name, "" if math.isnan(value) else value
        else:
            yield name, "" if value is None else str(value).strip()


def _too_wide(table_name: str) -> TooLarge:
    return TooLarge(f"{table_name} has more than {MAX_COLUMNS:,} columns.", limit=MAX_COLUMNS)
