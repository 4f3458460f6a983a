"""Puts a table in order of time. In any other, a backtest fits on the future or hides a drift."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from demur.arrays import Floats
from demur.errors import InvalidInput
from demur.messages import option
from demur.tables.cells import quote
from demur.tables.reading.header import find_columns
from demur.tables.schema.columns import as_text, is_identifier, parse_numbers
from demur.tables.schema.times import find_time_column, read_times

# A column of times that follows the rows so closely, either way, is what they were sorted by.
_CLOSE = 0.9
_MOST_FILES = 2  # That were each sorted by class, and then joined.


def in_time_order(
    table: pd.DataFrame, target: str, time: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The table with its oldest row first, and a notice if it was not so. `time` names a column."""
    if time is not None:
        [name] = find_columns(list(table.columns), [time], "the table")
        if np.isnan(times := read_times(table[name])).mean() > 0.5:
            raise InvalidInput(option("time") + f" names {quote(name)}, which holds no times.")
        return _sorted(table, name, times)
    found = dict(_time_columns(table))
    if not found:
        _check_without_times(table, target)
        return table, []
    name = max(found, key=lambda each: abs(_trend(found[each])))
    if abs(_trend(found[name])) < _CLOSE and not _rises(found[name]):
        raise InvalidInput(
            f"The rows are not in the order of the column {quote(name)}, and a backtest plays the "
            "oldest first. If it says when each part was made, name it in " + option("time") + ", "
            "which sorts the rows. If it does not, take it out of the table."
        )
    return _sorted(table, name, found[name])


def _time_columns(table: pd.DataFrame) -> Iterator[tuple[str, Floats]]:
    while (name := find_time_column(table)) is not None:
        yield name, read_times(table[name])
        table = table.iloc[:, list(table.columns).index(name) + 1 :]


def _trend(times: Floats) -> float:
    """The rank correlation of the times with the order of the rows."""
    ranks = pd.Series(times).dropna().rank()
    return float(np.corrcoef(ranks, ranks.index)[0, 1]) if ranks.nunique() > 1 else 0.0


def _rises(times: Floats) -> bool:
    return bool((np.diff(times[~np.isnan(times)]) >= 0).all())


def _sorted(table: pd.DataFrame, name: str, times: Floats) -> tuple[pd.DataFrame, list[str]]:
    """A row with no time stays after its neighbour, and rows with one time in their order."""
    if _rises(times):
        return table, []
    state = "is not in order"
    if _trend(times) <= -_CLOSE or _rises(-times):
        table, times, state = table.iloc[::-1], times[::-1], "runs backwards"
    order = np.argsort(pd.Series(times).ffill().bfill().to_numpy(), kind="stable")
    notice = f"The column {quote(name)} {state}, so the rows were sorted by it, the oldest first."
    return table.iloc[order], [notice]


def _check_without_times(table: pd.DataFrame, target: str) -> None:
    remedy = "Put the oldest row first, or name a column that rises with time in " + option("time")
    for name, column in table.items():
        if (np.diff(parse_numbers(column)[0]) < 0).all() and is_identifier(column, "number"):
            raise InvalidInput(
                f"The column {quote(name)} runs backwards, so the newest row seems to come first. "
                + remedy
                + ". If the order is right, take that column out of the table."
            )
    [name] = find_columns(list(table.columns), [target], "the table")
    classes = as_text(table[name])
    classes = classes[classes != ""]
    runs, distinct = classes[classes != classes.shift()].tolist(), classes.unique().tolist()
    if len(distinct) > 1 and any(runs == distinct * (1 + each) for each in range(_MOST_FILES)):
        raise InvalidInput("The table is sorted by class, as no line's parts are. " + remedy + ".")
