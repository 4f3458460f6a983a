"""Finds a table's column of times, and reads it as numbers that rise with time."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from demur.arrays import Floats
from demur.tables.schema.columns import as_categories, is_dates, parse_numbers

# Whole words, since "update_count" and "stamp_force" are measurements.
_TIME_NAME = re.compile(
    r"(?i:(?<![a-z])(?:date|datum|epoch)(?![a-z])|(?:time|date).?stamp|^(?:time|ts|stamp)$"
    r"|(?:date|start|end|test|event|log).?time$|(?<!up)date$|_at$)"
)
_LOCAL_ZONE = r" (?!UTC)[A-Z]{3,4}$"  # Pandas does not read "CET", and an hour hardly matters.
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_STAMP = re.compile(r"^(?:19|20)\d{6}[T_ ]\d{6}|^(?=.*\b(?:19|20)\d\d\b).*\d:\d\d")
_YEAR_FIRST = re.compile(r"\d{4}")
# From 1990 to 2100: a spreadsheet's days, YYYYMMDD[hhmmss], and Unix seconds to nanoseconds.
_CLOCKS = [(32874, 73051), (1.99e7, 2.1e7), (1.99e13, 2.1e13)]
_CLOCKS += [(6.3e8 * 1e3**k, 4.1e9 * 1e3**k) for k in range(4)]
_FILLED = 0.95  # A date that only some parts have, such as that of a repair, is not theirs.


def find_time_column(table: pd.DataFrame) -> str | None:
    """The column that says when each part was made, if there is one.

    Of several, it is the finest: a gauge's last calibration has a date too.
    """
    found = {}
    for name, column in table.items():
        if is_datetime64_any_dtype(column) or is_dates(column.iloc[:: len(column) // 40 + 1]):
            if as_categories(column.iloc[:100]).str.match(_TIME_OF_DAY).any():
                continue
        elif not (_TIME_NAME.search(str(name)) and _is_clock(column)):
            continue
        times = read_times(column)
        known = times[~np.isnan(times)]
        if len(known) >= _FILLED * len(times) and np.ptp(known):
            found[str(name)] = len(np.unique(known))
    return next((name for name, count in found.items() if 2 * count > max(found.values())), None)


def read_times(column: pd.Series) -> Floats:
    """(n,) seconds, or the column's own numbers. NaN where a cell is neither.

    Day and month are read in the order that fits more cells, or else leaves shorter steps.
    """
    if is_datetime64_any_dtype(column):
        return _seconds(pd.to_datetime(column, utc=True))
    numbers, stray = parse_numbers(column)
    if 2 * stray.sum() <= np.isfinite(numbers).sum():
        return np.where(stray, np.nan, numbers)
    codes, cells = pd.factorize(as_categories(column))
    text = pd.Series(cells).str.replace("_", " ").str.replace(_LOCAL_ZONE, "", regex=True)
    orders = [False] if text.str.match(_YEAR_FIRST).any() else [False, True]
    readings = [_parse(text, day_first=each) for each in orders]
    best = min(readings, key=lambda times: (np.isnan(times).sum(), _roughness(times)))
    return best[codes]


def _parse(text: pd.Series, *, day_first: bool) -> Floats:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Of the format that pandas has inferred.
        times = pd.to_datetime(text, errors="coerce", utc=True, dayfirst=day_first)
        if (odd := times.isna()).any():
            mixed = pd.to_datetime(
                text[odd], errors="coerce", utc=True, dayfirst=day_first, format="mixed"
            )
            return np.fmax(_seconds(times), _seconds(mixed.reindex(text.index)))
    return _seconds(times)


def _seconds(times: pd.Series) -> Floats:
    return np.asarray((times - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), np.float64)


def _roughness(times: Floats) -> float:
    """Read in the wrong order, the days of one month are scattered over a year."""
    return float(np.square(np.diff(np.sort(times[~np.isnan(times)]))).sum())


def _is_clock(column: pd.Series) -> bool:
    """Numbers in the range of a clock, or text with a year and a time of day."""
    sample = as_categories(column.iloc[:: len(column) // 40 + 1])
    if sample.str.contains(_STAMP).mean() > 0.5:
        return True
    numbers = parse_numbers(column)[0]
    known = numbers[np.isfinite(numbers)]
    return len(known) > 0 and any(low <= known.min() <= known.max() <= top for low, top in _CLOCKS)
