"""Which column of a table is what: the target, the lots, the times, a segment or a feature."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from demur.errors import InvalidInput, TooLarge
from demur.messages import Message, option
from demur.tables.cells import quote
from demur.tables.labelled.rows import TABLE
from demur.tables.options import ColumnOptions
from demur.tables.reading.header import find_columns
from demur.tables.schema.columns import (
    as_categories,
    infer_kind,
    is_dates,
    is_identifier,
    refuse_marked_numbers,
)
from demur.tables.schema.features import Kind
from demur.tables.schema.times import find_time_column, read_times

MAX_FEATURES = 5_000

Warnings = list[str | Message]


class Roles(NamedTuple):
    """The columns that the options name, as the table spells them.

    kept_features  the columns that the user has said are features
    stated         the kinds that the user has given
    """

    target: str
    group: str | None
    segments: list[str]
    ignored: list[str]
    kept_features: list[str]
    stated: dict[str, Kind]


def find_roles(header: list[str], target: str, options: ColumnOptions) -> Roles:
    named = [target] if options.group is None else [target, options.group]
    target, *groups = find_columns(header, named, TABLE)
    if target in groups:
        raise InvalidInput(option("group") + " must name the column of lots, not the target.")
    ignored = find_columns(header, options.ignore, TABLE)
    stated = _stated_kinds(header, options.categories, options.numbers)
    kept_features = find_columns(header, options.features, TABLE)
    if both := [name for name in kept_features if name in (target, *groups, *ignored)]:
        raise InvalidInput(
            option("feature")
            + f" names {quote(both[0])}, which is the target, or is left out by "
            + option("ignore")
            + " or "
            + option("group")
            + "."
        )
    segments = list(dict.fromkeys(find_columns(header, options.segments, TABLE)))
    if target in segments:
        raise InvalidInput(
            option("segment") + " must name a column such as the machine's, not the target."
        )
    return Roles(target, next(iter(groups), None), segments, ignored, kept_features, stated)


def choose_features(
    table: pd.DataFrame, roles: Roles, time: str | None, warnings: Warnings
) -> tuple[dict[str, Kind], str | None]:
    """The kind of each feature, and the column of times, which the user may name as `time`."""
    stated = {name: _kind_to_keep(table[name]) for name in roles.kept_features} | roles.stated
    left_out = {roles.target, *roles.ignored, *filter(None, [roles.group])}
    clock = _time_column(table, roles.target, time)
    if clock and not time and not is_dates(table[clock]) and clock not in {*stated, *left_out}:
        warnings.append(_times_left_out(clock, "number"))
        left_out.add(clock)
    left_out |= {*roles.segments, *([clock] if clock and time else [])} - stated.keys()
    return _find_features(table, left_out, stated, warnings), clock


def _kind_to_keep(column: pd.Series) -> Kind:
    return "category" if is_dates(column) else infer_kind(column)


def _time_column(table: pd.DataFrame, target: str, stated: str | None) -> str | None:
    if stated is None:
        return find_time_column(table.drop(columns=target))
    [name] = find_columns(list(table.columns), [stated], TABLE)
    if name == target:
        raise InvalidInput(option("time") + " must name the column of times, not the target.")
    is_unread = np.isnan(read_times(table[name]))
    is_stray = is_unread & (as_categories(table[name]) != "").to_numpy()
    if is_stray.any() or is_unread.all():
        first = int(is_stray.argmax())
        raise InvalidInput(
            option("time")
            + f" takes a column of dates or of rising numbers, but {quote(name)} has "
            f"{quote(str(table[name].iloc[first]))} in row {table.index[first]}. Write it as "
            "2026-03-01 14:30:00, or leave the cell empty."
        )
    return name


def _times_left_out(name: str, kind: Kind) -> Message:
    return (
        f"Column {quote(name)} was left out: it holds dates or times, and new rows will "
        "have new ones. To keep it, name it with " + option(kind) + "."
    )


def _stated_kinds(
    header: list[str], categories: Sequence[str], numbers: Sequence[str]
) -> dict[str, Kind]:
    kinds: dict[str, Kind] = dict.fromkeys(find_columns(header, categories, TABLE), "category")
    for name in find_columns(header, numbers, TABLE):
        if kinds.setdefault(name, "number") != "number":
            raise InvalidInput(
                f"Column {quote(name)} is named by both "
                + option("category")
                + " and "
                + option("number")
                + "."
            )
    return kinds


def _find_features(
    table: pd.DataFrame, left_out: set[str], stated: Mapping[str, Kind], warnings: Warnings
) -> dict[str, Kind]:
    names = [name for name in table.columns if name not in left_out]
    if len(names) > MAX_FEATURES:
        raise TooLarge(
            f"The table has {len(names):,} features, and a model holds up to {MAX_FEATURES:,}."
        )
    kinds: dict[str, Kind] = {}
    for name in names:
        if name in stated:
            kinds[name] = stated[name]
        elif is_dates(table[name]):
            warnings.append(_times_left_out(name, "category"))
        elif is_identifier(table[name], kind := infer_kind(table[name])):
            warnings.append(
                f"Column {quote(name)} was left out: nearly every row has a value of its own, "
                f"as an identifier does. To keep it, name it with " + option(kind) + "."
            )
        else:
            if kind == "category":
                refuse_marked_numbers(table[name])
            kinds[name] = kind
    if not kinds:
        reasons = sum((" " + warning for warning in warnings), Message())
        raise InvalidInput("The table has no column to learn from." + reasons)
    return kinds
