"""From a file, bytes or a DataFrame to a table of cells: the one reader, for every command."""

import gzip
import io
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from demur.errors import InvalidInput
from demur.messages import advice, option
from demur.tables.cells import Names, quote
from demur.tables.reading.captions import Cells, Record
from demur.tables.reading.decimals import Decimals
from demur.tables.reading.frames import ROW, Chunks, frame_chunks, parquet_chunks
from demur.tables.reading.header import (
    HEAD_ROWS,
    Wanted,
    find_columns,
    find_header,
    join_header,
    name_columns,
    require_distinct,
    respell_columns,
)
from demur.tables.reading.notices import Notices
from demur.tables.reading.options import DEFAULTS, ReadOptions
from demur.tables.reading.parts import only_parts
from demur.tables.reading.text import json_records, separated_records, text_lines
from demur.tables.reading.workbooks import workbook_records
from demur.tables.schema.features import Schema
from demur.tables.schema.missing import NONE_DECLARED, MissingValues

Source = Path | str | bytes | pd.DataFrame
"""A file's first bytes give its format, or else its ending. Bytes are plain text, so that a
request's size bounds its table."""

CHUNK_ROWS = 4_096
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson")
OTHER_FORMATS = (".xlsb", ".numbers", ".zip", ".json")
_SIGNATURES = {b"PK\x03\x04": ".xlsx", b"\xd0\xcf\x11\xe0": ".xls", b"\x1f\x8b": ".gz"}
_NOTICES = "notices"


def read_table(
    source: Source,
    options: ReadOptions = DEFAULTS,
    *,
    target: str | None = None,
    schema: Schema | None = None,
    text: Collection[str] = (),
    missing: MissingValues = NONE_DECLARED,
) -> pd.DataFrame:
    """The whole table, indexed by the rows' numbers in the source.

    Empty rows are left out, and so are rows of limits, units and statistics: see `notices_of`.

    Cells are text without its outer spaces, unless the source gives them a type. Numbers are
    respelt with a decimal point and no marks between thousands.

    target  a column that the header must hold
    schema  the features that it must hold. Its columns then take the model's spelling
    text    columns that hold no numbers, whatever they look like
    missing values that do not make a column of numbers text
    """
    notices = Notices()
    [table] = read_chunks(
        source,
        options,
        target=target,
        schema=schema,
        text=text,
        missing=missing,
        rows=None,
        notices=notices,
    )
    if messages := notices.messages():
        table.attrs[_NOTICES] = tuple(messages)
    return table


def notices_of(table: pd.DataFrame) -> list[str]:
    """What `read_table` has to tell the user about this table."""
    return list(table.attrs.get(_NOTICES, ()))


def read_chunks(
    source: Source,
    options: ReadOptions = DEFAULTS,
    *,
    target: str | None = None,
    schema: Schema | None = None,
    text: Collection[str] = (),
    missing: MissingValues = NONE_DECLARED,
    rows: int | None = CHUNK_ROWS,
    progress: Callable[[float], None] = lambda share: None,
    notices: Notices | None = None,
) -> Iterator[pd.DataFrame]:
    """`read_table` in pieces of up to `rows` rows. An empty table gives one empty piece.

    `progress` is called after each piece, with the share of the source that has been read.
    """
    is_path = isinstance(source, Path | str)
    name, wanted = str(source) if is_path else "The table", Wanted(target, schema, missing)
    try:
        with ExitStack() as stack:
            chunks, separator = _open(
                source, name, options, wanted, rows, notices or Notices(), stack
            )
            first = next(chunks)
            header = list(first[0].columns)
            require_distinct(header)
            find_columns(header, wanted.names, name if is_path else "the table")
            numbers = None
            if schema:
                header = respell_columns(header, [*wanted.names, *schema.ignored])
                numbers = [feature.name for feature in schema.features if feature.kind == "number"]
            texts = list(filter(None, map(Names(header).find, (*text, *wanted.names))))
            decimals = Decimals(
                options.decimal, separator, name, numbers=numbers, text=texts, missing=missing
            )
            for chunk, share in chain([first], chunks):
                yield decimals.respell(chunk.set_axis(header, axis="columns"))
                progress(share)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInput(f"{name} cannot be read: {cause}.") from None


def _open(
    source: Source,
    name: str,
    options: ReadOptions,
    wanted: Wanted,
    rows: int | None,
    notices: Notices,
    stack: ExitStack,
) -> tuple[Chunks, str | None]:
    """The chunks of a source, and its separator if it has one."""
    ending, name = (
        _find_format(Path(source), name) if isinstance(source, Path | str) else ("", name)
    )
    if options.sheet is not None and ending not in WORKBOOKS:
        raise InvalidInput(f"{name} is no workbook, so " + option("sheet") + " does not apply.")
    if isinstance(source, pd.DataFrame):
        return frame_chunks(source, rows), None
    file: IO[bytes]
    if isinstance(source, bytes):
        file, size = io.BytesIO(source), len(source)
    else:
        path = Path(source)
        file, size = stack.enter_context(path.open("rb")), path.stat().st_size
    if ending in PARQUET:
        return parquet_chunks(file, rows, name), None

    separator = None
    if ending in WORKBOOKS:
        records = workbook_records(file, options.sheet, wanted, name)
        records, columns = _below_header(records, wanted, notices, name)
    else:
        unpacked = gzip.GzipFile(fileobj=file) if ending == ".gz" else file
        text = io.TextIOWrapper(unpacked, options.encoding or "utf-8", newline="")
        stack.callback(text.close)
        if name.lower().removesuffix(".gz").endswith(JSON_LINES):
            records, names = json_records(text, options.encoding, name)
            columns = dict(enumerate(names))
        else:
            lines = text_lines(text, options.encoding, name)
            records, separator = separated_records(lines, options.separator, wanted, name)
            records, columns = _below_header(records, wanted, notices, name)

    def share() -> float:
        return file.tell() / size if size and file.seekable() else 0.0

    return ((chunk, share()) for chunk in _frames(records, columns, rows)), separator


def _find_format(path: Path, name: str) -> tuple[str, str]:
    """The ending that a file should have, and its name for messages.

    Testers write text and call it .xls, so that a spreadsheet opens it.
    """
    ending = path.suffix.lower()
    if ending in OTHER_FORMATS:
        raise InvalidInput(
            f"{name} is a {ending} file. Save the table as CSV, Parquet, .xlsx or .jsonl."
        )
    if ending in (*PARQUET, *JSON_LINES) or not path.is_file():
        return ending, name
    with path.open("rb") as file:
        start = file.read(4)
    for signature, found in _SIGNATURES.items():
        if start.startswith(signature):
            return found, name
    return ("", f"{name} (text, not a workbook)") if ending in WORKBOOKS else (ending, name)


def _below_header(
    records: Iterator[Record], wanted: Wanted, notices: Notices, name: str
) -> tuple[Iterator[Record], dict[int, str]]:
    """The rows of parts, all as wide as the header, and each column's name by its place."""
    head = list(islice(records, HEAD_ROWS))
    if not head:
        raise InvalidInput(f"{name} is empty: it needs a header and rows.")
    top = last = find_header([cells for _, cells in head], wanted, name)
    header = head[top][1]
    if joined := join_header([cells for _, cells in head], top, wanted):
        top, header = joined
        last = top + 1
    for number, cells in head[:top]:
        if not str(cells[0]).startswith("sep="):
            notices.add("above", number, cells)
    for number, cells in head[top : last + 1] if joined else ():
        notices.add("header", number, cells)
    header_row, body = head[last][0], head[last + 1 :]
    columns = name_columns(header, [cells for _, cells in body])
    width = max(columns) + 1
    gaps = [place for place in range(width) if place not in columns]

    def fitted(number: int, cells: Cells) -> Cells:
        if len(cells) < width or any(cell != "" for cell in cells[width:]):
            find_columns(list(columns.values()), wanted.names, name)  # The likelier cause.
            raise InvalidInput(
                f"{name} has {len(cells)} cells in row {number}, but {width} in its header (row "
                f"{header_row}). Give every row a cell for each column, and quote any cell that "
                "holds the separator"
                + advice("; if the cells were split wrongly, give " + option("separator"))
                + "."
            )
        if stray := [cells[place] for place in gaps if cells[place] != ""]:
            raise InvalidInput(
                f"{name} has {quote(stray[0])} in row {number}, in a column that its header (row "
                f"{header_row}) does not name. Name the column, or empty the cell."
            )
        return cells[:width]

    parts = only_parts(chain(body, records), columns, wanted, notices)
    even = ((n, row if len(row) == width and not gaps else fitted(n, row)) for n, row in parts)
    return even, columns


def _frames(
    records: Iterator[Record], columns: dict[int, str], rows: int | None
) -> Iterator[pd.DataFrame]:
    def frame(piece: list[Record]) -> pd.DataFrame:
        cells = np.array([row for _, row in piece], dtype=object)
        cells = cells.reshape(len(piece), max(columns) + 1)[:, list(columns)]
        index = pd.Index([number for number, _ in piece], dtype=np.int64, name=ROW)
        return pd.DataFrame(cells, index, list(columns.values()), dtype=object)

    yield frame(list(islice(records, rows)))
    while piece := list(islice(records, rows)):
        yield frame(piece)
