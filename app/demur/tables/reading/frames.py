"""Sources that bring their own header and types: DataFrames and Parquet files."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from demur.errors import InvalidInput
from demur.tables.cells import UNNAMED, spell
from demur.tables.reading.narrow_floats import widen_any

ROW = "row in source"
"""The name of an index that holds row numbers, for messages."""
FIRST_ROW = 2  # As a spreadsheet counts: the header is row 1.

Chunks = Iterator[tuple[pd.DataFrame, float]]
"""Pieces of a table, each with the share of the source that has been read."""


def number_rows(table: pd.DataFrame, start: int = 0) -> pd.DataFrame:
    """The table with its names as text and its rows numbered, unless the reader numbered them.

    Its floats have 64 bits.
    """
    wide: pd.DataFrame = widen_any(table)
    table = wide.set_axis([spell(name) for name in table.columns], axis="columns")
    if table.index.name == ROW:
        return table
    return table.set_axis(pd.Index(np.arange(len(table)) + start + FIRST_ROW, name=ROW))


def frame_chunks(table: pd.DataFrame, rows: int | None) -> Chunks:
    table, size = number_rows(table), max(len(table), 1)
    for start in range(0, size, rows or size):
        end = min(start + (rows or size), size)
        yield _tidy(table.iloc[start:end]), end / size


def parquet_chunks(file: IO[bytes], rows: int | None, table_name: str) -> Chunks:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def exact(kind: pa.DataType) -> pd.ArrowDtype | None:
        """Long ids must not become floats on account of a null among them."""
        return pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None

    try:
        # Unbuffered and eager, pyarrow would hold whole row groups, or the whole file.
        parquet = pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
        size, start = parquet.metadata.num_rows, 0
        whole = rows is None or not size
        for batch in [parquet.read()] if whole else parquet.iter_batches(rows, use_threads=False):
            frame = batch.to_pandas(ignore_metadata=True, types_mapper=exact)
            frame = frame.rename(columns={"__index_level_0__": f"{UNNAMED}0"})
            frame = _tidy(number_rows(frame, start))
            start += len(frame)
            yield frame, start / max(size, 1)
    except pa.ArrowException as error:
        cause = str(error).rstrip(".")
        raise InvalidInput(f"{table_name} cannot be read as Parquet: {cause}.") from None


def _tidy(table: pd.DataFrame) -> pd.DataFrame:
    """A copy whose text is as that of a text file: without outer spaces, and empty if missing."""
    columns = []
    for _, column in table.items():
        if is_string_dtype(column.dtype):
            cells = [
                "" if absent else cell if isinstance(cell, float) else str(cell).strip()
                for cell, absent in zip(column.tolist(), column.isna().tolist(), strict=True)
            ]
            column = pd.Series(cells, table.index, object, column.name)
        columns.append(column)
    return pd.concat(columns, axis="columns") if columns else table
