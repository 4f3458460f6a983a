"""The column of classes: which rows have one, which spellings are one class, and their order."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from demur.arrays import Ints
from demur.errors import InvalidInput, TooLarge
from demur.tables.cells import MISSING_TEXT, TOTALS, Names, fold, parse_number, quote, quote_all
from demur.tables.columns import as_text

MAX_CLASSES = 1_000
NO_CLASS = MISSING_TEXT - {"na"}  # A class is not dropped on a guess, and NA may be North America.


def class_cells(column: pd.Series) -> pd.Series:
    """The classes as text, empty where a row has none, as a last row of totals has not."""
    text = as_text(column)
    absent = [cell for cell in text.unique() if fold(cell) in NO_CLASS]
    if _is_totals_caption(text):
        absent.append(text.iloc[-1])
    return text.mask(text.isin(absent), "")


def ends_in_totals(table: pd.DataFrame) -> bool:
    """Whether the last row has a word such as Total in its first cell, as no other row has."""
    return _is_totals_caption(as_text(table.iloc[:, 0]))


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
            f"up to {MAX_CLASSES:,} classes. Check that --target names the column of classes."
        )
    values = np.array([parse_number(name) for name in names], dtype=np.float64)
    if np.isnan(values).any():
        return tuple(names)
    return tuple(names[k] for k in np.argsort(values, kind="stable"))


def match_classes(
    column: pd.Series,
    classes: Sequence[str],
    complaint: str = "The table has classes that the model lacks",
) -> Ints:
    """(n,) each row's place in `classes`, whatever its letter case; −1 if it has no class."""
    codes, cells = pd.factorize(class_cells(column))
    names, places = Names(classes), {name: place for place, name in enumerate(classes)}
    labels = np.array([places.get(names.find(cell) or "", -1) for cell in cells], dtype=np.int64)
    if len(unknown := np.flatnonzero((labels < 0) & (cells != ""))):
        raise InvalidInput(
            f"{complaint}: {quote_all(list(cells[unknown]))}, first in row "
            f"{column.index[np.isin(codes, unknown)][0]}. The classes are "
            f"{quote_all(list(classes))}."
        )
    return labels[codes]


def _is_totals_caption(text: pd.Series) -> bool:
    if text.empty or fold(last := text.iloc[-1]).rstrip(":") not in TOTALS:
        return False
    return bool((text == last).sum() == 1)
