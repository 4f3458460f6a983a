"""Reads the parts that a model is to decide offline: a table, or pictures."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from demur.deciding.tables import chunk_rows
from demur.errors import InvalidInput
from demur.model.model import Model
from demur.settings import Settings
from demur.tables.cells import quote
from demur.tables.reading.frames import number_rows
from demur.tables.reading.header import find_columns
from demur.tables.reading.notices import Notices
from demur.tables.reading.options import DEFAULTS, ReadOptions
from demur.tables.reading.reader import Source, read_chunks

_PICTURES_AT_ONCE = 8


def read_parts(
    source: Source,
    model: Model,
    options: ReadOptions = DEFAULTS,
    *,
    notices: Notices,
    target: str | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Iterator[pd.DataFrame]:
    """In chunks, each with all of the model's features. A folder's classes go in `target`."""
    is_folder = isinstance(source, Path | str) and Path(source).is_dir()
    if model.vision is None:
        if is_folder:
            raise InvalidInput(f"{source!s} is a folder, and this model was fitted on a table.")
        yield from read_chunks(
            source,
            options,
            target=target,
            schema=model.schema,
            rows=chunk_rows(model),
            progress=progress,
            notices=notices,
        )
        return

    from demur.pictures.folders import FILE, folder_table, open_picture, paths_in

    schema, column = model.schema, model.vision.column
    own = replace(schema, features=schema.features[: -schema.from_picture], from_picture=0)
    if is_folder:
        if own.features:
            raise InvalidInput(
                f"The model also takes columns. Give a table with the files in {quote(column)}."
            )
        home, column = Path(str(source)), FILE
        table, skipped = folder_table(home, target, model.classes)
        table = number_rows(table.assign(ref=table[FILE]), start=-1)
        notices.others += skipped
    else:
        home = Path(source).parent if isinstance(source, Path | str) else Path()
        [table] = read_chunks(
            source, options, target=target, schema=own, rows=None, notices=notices
        )
        if set(schema.picture_names) <= set(table.columns):  # An export has the encodings.
            yield table
            return
        [column] = find_columns(list(table.columns), [column], "the table")
    paths, settings = paths_in(table[column], home), Settings.load()
    for start in range(0, max(len(table), 1), _PICTURES_AT_ONCE):
        chunk, some = (
            table.iloc[start : start + _PICTURES_AT_ONCE],
            paths[start : start + _PICTURES_AT_ONCE],
        )
        seen = [model.vision.see(open_picture(path, settings)).features for path in some]
        yield pd.concat(
            [chunk, pd.DataFrame(seen, chunk.index, list(schema.picture_names))], axis=1
        )
        progress((start + len(some)) / max(len(table), 1))
