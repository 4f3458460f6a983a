"""Writes rows to a CSV, JSON Lines or Parquet file, a chunk at a time, and whole or not at all."""

import csv
import io
import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

import orjson

from demur.errors import InvalidInput
from demur.tables.cells import spreadsheet_cell

Row = dict[str, Any]
Type = Literal["text", "texts", "whole", "number", "flag"]
Layout = Mapping[str, Type | Mapping[str, Type]]
"""The fields of a row, in order. In a flat file, each field of a group is a column GROUP.FIELD."""

Writer = Callable[[IO[bytes], Layout, Iterable[list[Row]]], None]


def write_rows(path: Path, layout: Layout, chunks: Iterable[list[Row]]) -> None:
    """The ending of `path` gives the format. If anything fails, an earlier file there stays."""
    write = find_writer(path)
    with _draft_of(path) as file:
        write(file, layout, chunks)


def find_writer(path: Path) -> Writer:
    writers = {".csv": _write_csv, ".jsonl": _write_jsonl, ".parquet": _write_parquet}
    if path.suffix.lower() not in writers or path.is_dir():
        raise InvalidInput(f"--out must be a file that ends in {', '.join(writers)}, not {path}.")
    return writers[path.suffix.lower()]


@contextmanager
def _draft_of(path: Path) -> Iterator[IO[bytes]]:
    draft = path.with_name(f".{secrets.token_hex(4)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("xb")
        try:
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be written: {error.strerror or error}.") from None


def _write_jsonl(file: IO[bytes], layout: Layout, chunks: Iterable[list[Row]]) -> None:
    for rows in chunks:
        file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def _write_csv(file: IO[bytes], layout: Layout, chunks: Iterable[list[Row]]) -> None:
    def write(lines: Iterable[Iterable[Any]]) -> None:
        text = io.StringIO()
        csv.writer(text).writerows(lines)
        file.write(text.getvalue().encode())

    write([[spreadsheet_cell(name) for name, _, _ in flat_columns(layout, [])]])
    for rows in chunks:
        columns = [
            values if kind == "number" else map(spreadsheet_cell, values)
            for _, kind, values in flat_columns(layout, rows)
        ]
        write(zip(*columns, strict=True))


def _write_parquet(file: IO[bytes], layout: Layout, chunks: Iterable[list[Row]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {
        "text": pa.string(),
        "texts": pa.list_(pa.string()),
        "whole": pa.int64(),
        "number": pa.float64(),
        "flag": pa.bool_(),
    }
    schema = pa.schema([(name, types[kind]) for name, kind, _ in flat_columns(layout, [])])
    with pq.ParquetWriter(file, schema) as writer:
        for rows in chunks:
            arrays = [
                pa.array(values, types[kind]) for _, kind, values in flat_columns(layout, rows)
            ]
            writer.write_table(pa.table(arrays, schema=schema))


def flat_columns(layout: Layout, rows: list[Row]) -> Iterator[tuple[str, Type, list[Any]]]:
    """The name, type and values of each column of a flat table."""
    for name, kind in layout.items():
        values = [row[name] for row in rows]
        if isinstance(kind, str):
            yield name, kind, values
        else:
            for field, inner in kind.items():
                yield f"{name}.{field}", inner, [group[field] for group in values]
