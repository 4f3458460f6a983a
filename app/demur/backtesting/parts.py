"""A table in time order, cut into the rows that are fitted and the parts that follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from demur.arrays import Floats, Ints
from demur.backtesting.order import in_time_order
from demur.errors import InvalidInput
from demur.messages import option
from demur.model.model import Model
from demur.service.log.new_classes import MOST_NEW_CLASSES
from demur.tables.cells import Values, quote
from demur.tables.exports.reading import is_export
from demur.tables.reading.frames import number_rows
from demur.tables.reading.header import find_columns
from demur.tables.schema.classes import rows_with_class
from demur.tables.schema.columns import as_text, merge_spellings
from demur.tables.schema.encoding import encode_table, table_segments
from demur.tables.schema.missing import MissingValues
from demur.tables.schema.misspellings import name_meant
from demur.tables.schema.segments import NO_SEGMENTS, Segments
from demur.training.options import FitOptions


@dataclass(frozen=True)
class PartsToPlay:
    """The parts that are played, in order.

    rows    (n,) their numbers in the table, as a spreadsheet counts them
    x       (n, d) as the first model encodes them
    texts   by name, the cells that a request would carry as text: categories, lots and segments
    truths  (n,) their true classes, spelt as the first model does if it has them
    """

    rows: Ints
    names: tuple[str, ...]
    x: Floats
    texts: dict[str, list[str | None]]
    truths: list[str]
    warnings: list[str]
    segments: Segments = NO_SEGMENTS
    segment: Ints | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def features(self, place: int) -> dict[str, Any]:
        """One part, as a request carries it."""
        numbers = [None if each != each else each for each in self.x[place].tolist()]
        texts = {name: cells[place] for name, cells in self.texts.items()}
        return dict(zip(self.names, numbers, strict=True)) | texts


def cut_table(
    table: pd.DataFrame, start: int, target: str, time: str | None
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The oldest `start` rows, the rest, and a notice if they had to be sorted."""
    if is_export(table):
        raise InvalidInput(
            "The table is an export of decisions, which has classes only for the parts that were "
            "inspected. A backtest needs a table with the true class of every part."
        )
    if not 0 < start < len(table):
        raise InvalidInput(
            option("start") + f" must leave some of the table's {len(table):,} rows to fit and "
            f"some to play, and {start:,} does not."
        )
    table, notices = in_time_order(number_rows(table), target, time)
    return table.iloc[:start], table.iloc[start:], notices


def read_parts(rest: pd.DataFrame, model: Model, options: FitOptions) -> PartsToPlay:
    """Every row is checked now, so that a bad cell does not end a long run."""
    target, schema = model.card["target"], model.schema
    has_class = rows_with_class(rest, target, "the parts to play", MissingValues(options.missing))
    warnings = []
    if not has_class.all():
        warnings.append(
            f"Parts with no class were not played: {(~has_class).sum():,}, the first being row "
            f"{rest.index[~has_class][0]}."
        )
    rest = rest[has_class]
    x, _ = encode_table(rest, schema)
    lots = find_columns(list(rest.columns), [options.group] if options.group else [], "the table")
    categories = [each.name for each in schema.features if each.kind == "category"]
    texts = {
        name: [cell or None for cell in as_text(rest[name])]
        for name in [*categories, *lots, *schema.segments.values]
    }
    truths = _spell_classes(as_text(rest[target]), model.classes, keep_case=options.keep_case)
    warnings += _describe_new_classes(truths, model.classes)
    rows, segment = rest.index.to_numpy(np.int64), table_segments(rest, schema.segments)
    return PartsToPlay(
        rows, schema.names, x, texts, truths.tolist(), warnings, schema.segments, segment
    )


def _spell_classes(cells: pd.Series, known: Sequence[str], *, keep_case: bool) -> pd.Series:
    if keep_case:
        return cells
    names = Values(known)
    spellings = {cell: names.find(cell) or cell for cell in cells.unique()}
    cells = cells.map(spellings)
    is_new = ~cells.isin(known)
    return cells.mask(is_new, merge_spellings(cells[is_new])[0])


def _describe_new_classes(truths: pd.Series, known: Sequence[str]) -> list[str]:
    new = truths[~truths.isin(known)]
    firsts, counts = new.drop_duplicates(), new.value_counts()
    if len(firsts) > MOST_NEW_CLASSES:
        raise InvalidInput(
            f"The parts to play have {len(firsts):,} classes that the first rows lack, and a line "
            f"may have {MOST_NEW_CLASSES}. Check that the table is in order of time and not of "
            "class, or give a larger " + option("start") + "."
        )
    warnings = []
    for row, name in firsts.items():
        meant = name_meant(name, known)
        warnings.append(
            f"The first model lacks the class {quote(name)}, which comes in row {row} (parts in "
            f"all: {counts[name]:,}). Any label on one is a fault until the line has learned it."
            + ("" if meant is None else f" If it is a misspelling of {quote(meant)}, correct it.")
        )
    return warnings
