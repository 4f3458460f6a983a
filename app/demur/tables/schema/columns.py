"""What kind each column of a table is, and its cells as numbers or as text."""

import re
from collections import Counter

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from demur.arrays import Bools, Floats
from demur.errors import InvalidInput
from demur.messages import advice, option
from demur.tables.cells import MISSING_TEXT, UNNAMED, fold, parse_number, quote, quote_all, spell
from demur.tables.schema.features import Kind

LARGEST_NUMBER = 1e100  # Squares and their sums must stay finite.
SHORT_LIST = 12
MOST_MARKERS = 5
LONG_LIST = 50
FEWEST_IDS = 20  # Fewer rows may all differ by chance.

# A number in a form that is not read, such as 12%, $12, (12), 12- or 12 mm.
_ADORNED = re.compile(r"[-+(<>~$€£¥ ]{0,3}\d[\d.,' ]{0,30}(?:[-)%$€£¥]|°.?| [^\d\s]{1,5})?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d|\d\d?/\d\d?/\d\d"
    rf"|\d\d\.\d\d\.\d\d|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m|z|utc|[-+]\d\d(?::?\d\d)?)?"
_DATE = re.compile(rf"(?:{_DAY})(?:(?:t|,? ){_TIME})?|\d\d:\d\d:\d\d(?:\.\d+)?", re.IGNORECASE)
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|uid|serial|index)(?:$|[\W_]))|[a-z]I[dD]$")


def as_text(column: pd.Series) -> pd.Series:
    """The cells as text, empty where they are missing."""
    codes, values = pd.factorize(column)
    # A gauge may pad a text with nulls, and before version 3 pandas takes both forms for one.
    spellings = np.array([*(spell(each).rstrip("\0") for each in values.tolist()), ""], object)
    return pd.Series(spellings[codes], index=column.index, name=column.name, dtype=object)


def as_categories(column: pd.Series) -> pd.Series:
    """`as_text`, empty also where a cell says that it is missing."""
    text = as_text(column)
    return text.mask(text.isin([cell for cell in text.unique() if fold(cell) in MISSING_TEXT]), "")


def merge_spellings(text: pd.Series) -> tuple[pd.Series, dict[str, str]]:
    """Each value in its commonest spelling, and what each other spelling became."""
    counts = Counter(text.tolist())
    usual: dict[str, str] = {}
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        usual.setdefault(fold(spelling), spelling)
    changes = {old: new for old in counts if (new := usual[fold(old)]) != old}
    return (text.map(lambda cell: changes.get(cell, cell)) if changes else text), changes


def as_numbers(column: pd.Series, table_name: str) -> Floats:
    """(n,) the cells as numbers, NaN where missing. The index holds each cell's row number."""
    numbers, stray = parse_numbers(column)
    stray = stray | (np.abs(numbers) > LARGEST_NUMBER)
    if stray.any():
        first = int(stray.argmax())
        cell = str(column.iloc[first])
        others = f" ({stray.sum()} such cells in all)" if stray.sum() > 1 else ""
        comma = advice(
            " If the table has decimal commas, give " + option("decimal", "comma") + ".",
            otherwise=" If the table has decimal commas, replace them with points.",
        )
        raise InvalidInput(
            f"Column {quote(column.name)} of {table_name} holds numbers, but row "
            f"{column.index[first]} has {quote(cell)}{others}. Write a plain number or leave the "
            "cell empty. If it stands for no value, declare it with "
            + option("missing")
            + "; if the column holds no numbers, name it with "
            + option("category")
            + " or "
            + option("ignore")
            + "."
            + (comma if "," in cell else "")
        )
    return numbers


def infer_kind(column: pd.Series) -> Kind:
    """Numbers with a few stray cells are still numbers, so that `as_numbers` names the strays.

    So are numbers that all carry a unit. A short list of values with many that are not numbers,
    such as 2, 3, 4 and "5+", is categories.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    numbers, stray = parse_numbers(column)
    numbers = numbers[np.isfinite(numbers)]
    if stray.sum() <= len(numbers) / 9:
        return "number"
    strays = Counter(map(str, column[stray].tolist()))
    adorned = [count for cell, count in strays.items() if _ADORNED.fullmatch(cell)]
    mostly = 2 * (len(numbers) + sum(adorned)) > len(numbers) + strays.total()
    return (
        "number" if mostly and len(np.unique(numbers)) + len(adorned) > SHORT_LIST else "category"
    )


def refuse_marked_numbers(column: pd.Series) -> None:
    """Refuse a measurement that would pass for categories because most cells are a marker.

    Whole numbers from a list that recur, such as the codes of tools, are no measurement.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return
    with_points = as_text(column).str.replace(",", ".")  # The markers may have hidden the commas.
    numbers, stray = parse_numbers(with_points)
    numbers = numbers[np.isfinite(numbers)]
    distinct = np.unique(numbers)
    markers = [cell for cell, _ in Counter(map(str, column[stray].tolist())).most_common()]
    are_codes = not (distinct % 1).any() and len(distinct) <= min(LONG_LIST, len(numbers) / 2)
    if (
        len(distinct) <= SHORT_LIST
        or are_codes
        or not 0 < len(set(map(fold, markers))) <= MOST_MARKERS
    ):
        return
    raise InvalidInput(
        f"Column {quote(column.name)} holds {len(distinct):,} different numbers, but "
        f"{stray.sum():,} cells have {quote_all(markers)}, first in row {column.index[stray][0]}. "
        "If that stands for no value, declare it with "
        + option("missing")
        + "; if the column holds categories, name it with "
        + option("category")
        + "."
    )


def is_dates(column: pd.Series) -> bool:
    """Whether a column holds dates or times. Day and month may come in either order."""
    if is_numeric_dtype(column):
        return False
    sample = as_categories(column.iloc[:: max(1, len(column) // 1_000)])
    cells = sample[sample != ""].tolist()
    return sum(bool(_DATE.fullmatch(cell)) for cell in cells) > 0.8 * len(cells)


def is_identifier(column: pd.Series, kind: Kind) -> bool:
    """Whether a column names rows: text that hardly repeats, a counter, or a numeric id."""
    if kind == "category":
        text = as_categories(column)
        filled = text[text != ""]
        return len(filled) >= FEWEST_IDS and filled.nunique() > 0.9 * len(filled)
    numbers, name = parse_numbers(column)[0], str(column.name)
    distinct = np.unique(numbers[np.isfinite(numbers)])
    if name.startswith(UNNAMED) and len(distinct) == len(column):
        return True
    if len(distinct) < max(FEWEST_IDS, 0.9 * len(column)) or (distinct % 1).any():
        return False
    is_counter = len(distinct) == len(column) and np.ptp(distinct) < 1.25 * len(distinct)
    return bool(is_counter or _ID_NAME.search(name))


def parse_numbers(column: pd.Series) -> tuple[Floats, Bools]:
    """(n,) each cell's number or NaN, and (n,) whether it is neither a number nor missing."""
    if is_numeric_dtype(column) and not is_bool_dtype(column):
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return numbers, np.isinf(numbers)
    codes, values = pd.factorize(column)
    parsed = [*(parse_number(str(value)) for value in values.tolist()), np.nan]
    stray = np.array([number is None for number in parsed])
    return np.array(parsed, dtype=np.float64)[codes], stray[codes]
