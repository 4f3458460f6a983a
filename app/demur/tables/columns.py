"""What kind each column of a table is, and its cells as numbers or as text."""

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from demur.arrays import Bools, Floats
from demur.errors import InvalidInput
from demur.tables.cells import parse_number, quote, spell
from demur.tables.reading import UNNAMED
from demur.tables.schema import Kind

LARGEST_NUMBER = 1e100  # Squares and their sums must stay finite.


def as_text(column: pd.Series) -> pd.Series:
    """The cells as text, empty where they are missing."""
    codes, values = pd.factorize(column)
    spellings = np.array([*map(spell, values.tolist()), ""], dtype=object)
    return pd.Series(spellings[codes], index=column.index, name=column.name, dtype=object)


def as_numbers(column: pd.Series, table_name: str) -> Floats:
    """(n,) the cells as numbers, NaN where missing. The index holds each cell's row number."""
    numbers, stray = _parse(column)
    stray = stray | (np.abs(numbers) > LARGEST_NUMBER)
    if stray.any():
        first = int(stray.argmax())
        others = f" ({stray.sum()} such cells in all)" if stray.sum() > 1 else ""
        raise InvalidInput(
            f"Column {quote(column.name)} of {table_name} holds numbers, but row "
            f"{column.index[first]} (the header is row 1) has {quote(str(column.iloc[first]))}"
            f"{others}. Correct or empty the cell; if the column holds categories, name it "
            "with --category."
        )
    return numbers


def infer_kind(column: pd.Series) -> Kind:
    """Numbers with a few stray cells are still numbers, so that `as_numbers` names the strays.

    A short list of values with many that are not numbers, such as 2, 3, 4 and "5+", is categories.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    numbers, stray = _parse(column)
    numbers = numbers[np.isfinite(numbers)]
    strays = int(stray.sum())
    if strays <= len(numbers) / 9:
        return "number"
    return "number" if strays < len(numbers) and len(np.unique(numbers)) > 12 else "category"


def is_identifier(column: pd.Series, kind: Kind) -> bool:
    """Whether a column names rows: an exported index, or text that hardly ever repeats."""
    if kind == "number":
        unnamed = str(column.name).startswith(UNNAMED)
        return unnamed and len(np.unique(_parse(column)[0])) == len(column)
    text = as_text(column)
    filled = text[text != ""]
    return len(filled) >= 20 and filled.nunique() > 0.9 * len(filled)


def _parse(column: pd.Series) -> tuple[Floats, Bools]:
    """(n,) each cell's number or NaN, and (n,) whether it is neither a number nor missing."""
    if is_numeric_dtype(column) and not is_bool_dtype(column):
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return numbers, np.isinf(numbers)
    codes, values = pd.factorize(column)
    parsed = [*(parse_number(str(value)) for value in values.tolist()), np.nan]
    stray = np.array([number is None for number in parsed])
    return np.array(parsed, dtype=np.float64)[codes], stray[codes]
