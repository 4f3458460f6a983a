"""The column of classes: which rows have one, which spellings are one class, and their order."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from demur.arrays import Bools, Ints
from demur.errors import InvalidInput, TooLarge
from demur.messages import Message, option
from demur.tables.cells import (
    MISSING_TEXT,
    Values,
    fold,
    parse_number,
    quote,
    quote_all,
    says_total,
)
from demur.tables.schema.columns import as_text
from demur.tables.schema.missing import NONE_DECLARED, MissingValues

MAX_CLASSES = 1_000
NO_CLASS = MISSING_TEXT - {"na"}  # NA may be a class, such as North America.
_MARKERS = frozenset({"na", "nd", "n.d", "n.a", "n/d", "missing", "-999", "-9999", "-99999"})
_MARKS = frozenset("*?#._-/ \N{EN DASH}\N{EM DASH}")


def rows_with_class(
    table: pd.DataFrame, target: str, table_name: str, missing: MissingValues = NONE_DECLARED
) -> Bools:
    """(n,) the rows that have a class, of which there must be one.

    Rows of totals at the foot have none, though they may hold the sum of numeric classes.
    """
    cells = as_text(table[target])
    absent = [cell for cell in cells.unique() if fold(cell) in NO_CLASS]
    has_class: Bools = ~(cells.isin(absent).to_numpy() | missing.find(table[target]))
    first = as_text(table.iloc[:, 0])
    for place in np.flatnonzero(has_class)[::-1]:
        is_total = any(_is_totals_caption(column, int(place)) for column in (first, cells))
        if not is_total or (cells == cells.iloc[place]).sum() > 1:  # A part may be called Sum.
            return has_class
        has_class[place] = False
    raise InvalidInput(f"No row of {table_name} has a class in column {quote(target)}.")


def order_classes(classes: Collection[str], target: str) -> tuple[str, ...]:
    """The class names in order: by value if all are numbers, so that 10 follows 9."""
    names = sorted(classes)
    if len(names) < 2:
        raise InvalidInput(
            f"Column {quote(target)} holds the one class {quote(names[0])}; a model needs two."
        )
    if len(names) > MAX_CLASSES:
        raise TooLarge(
            f"Column {quote(target)} has {len(names):,} different values, and a model holds "
            f"up to {MAX_CLASSES:,} classes. Check that "
            + option("target")
            + " names the column of classes."
        )
    values = np.array([parse_number(name) for name in names], dtype=np.float64)
    if np.isnan(values).any():
        return tuple(names)
    return tuple(names[k] for k in np.argsort(values, kind="stable"))


def doubtful_classes(classes: Sequence[str]) -> list[Message]:
    """A warning for each class that looks like a marker of no value. Beside +, a - is a class."""
    return [
        f"{quote(name)} was taken for a class. If it marks rows with none, declare it with "
        + option("missing")
        + "."
        for name in classes
        if (fold(name) in _MARKERS or _MARKS.issuperset(name))
        and not (name == "-" and "+" in classes)
    ]


def match_classes(
    column: pd.Series,
    classes: Sequence[str],
    complaint: str = "The table has classes that the model lacks",
) -> Ints:
    """(n,) each row's place in `classes`, whatever its letter case."""
    codes, cells = pd.factorize(as_text(column))
    names, places = Values(classes), {name: place for place, name in enumerate(classes)}
    labels = np.array([places.get(names.find(cell) or "", -1) for cell in cells], dtype=np.int64)
    if len(unknown := np.flatnonzero(labels < 0)):
        raise InvalidInput(
            f"{complaint}: {quote_all(list(cells[unknown]))}, first in row "
            f"{column.index[np.isin(codes, unknown)][0]}. The classes are "
            f"{quote_all(list(classes))}."
        )
    return labels[codes]


def _is_totals_caption(text: pd.Series, place: int) -> bool:
    """A cell that says "Total" is a caption only if no other row has the same value."""
    return says_total(cell := text.iloc[place]) and bool((text == cell).sum() == 1)
