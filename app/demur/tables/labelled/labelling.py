"""Reads a table's cells, and those of its certify file, as labelled rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from demur.arrays import Floats, Ints
from demur.errors import InvalidInput, TooLarge
from demur.messages import Caveat, Message, option
from demur.tables.cells import quote
from demur.tables.labelled.groups import find_possible_lots, index_lots, learn_segments
from demur.tables.labelled.rows import CERTIFY_FILE, TABLE, LabelledRows
from demur.tables.reading.frames import number_rows
from demur.tables.reading.header import find_columns, require_distinct, respell_columns
from demur.tables.schema.classes import (
    doubtful_classes,
    match_classes,
    order_classes,
    rows_with_class,
)
from demur.tables.schema.columns import (
    as_categories,
    as_numbers,
    as_text,
    infer_kind,
    is_dates,
    is_identifier,
    merge_spellings,
    refuse_marked_numbers,
)
from demur.tables.schema.features import Feature, Kind, Schema
from demur.tables.schema.missing import NONE_DECLARED, MissingValues
from demur.tables.schema.times import find_time_column, read_times

MAX_FEATURES = 5_000
NOTABLE_UNLABELLED = 0.01

_Warnings = list[str | Message]


def label_rows(
    table: pd.DataFrame,
    target: str,
    *,
    ignore: Sequence[str] = (),
    features: Sequence[str] = (),
    categories: Sequence[str] = (),
    numbers: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    segments: Sequence[str] = (),
    certify: pd.DataFrame | None = None,
    keep_case: bool = False,
    missing: MissingValues = NONE_DECLARED,
    scores: bool = False,
) -> LabelledRows:
    """Type every column of `table`, and read `certify` in the same way.

    Beside `scores`, no other column can be a feature, so none is said to have been left out.
    """
    warnings: _Warnings = []
    table = _numbered(table)
    header = list(table.columns)
    roles = find_columns(header, [target] if group is None else [target, group], TABLE)
    if len(set(roles)) < len(roles):
        raise InvalidInput(option("group") + " must name the column of lots, not the target.")
    target, left_out = roles[0], {*roles, *find_columns(header, ignore, TABLE)}
    stated = _stated_kinds(header, categories, numbers)
    vouched = find_columns(header, features, TABLE)
    if both := [name for name in vouched if name in left_out]:
        raise InvalidInput(
            option("feature")
            + f" names {quote(both[0])}, which is the target, or is left out by "
            + option("ignore")
            + " or "
            + option("group")
            + "."
        )
    segments = list(dict.fromkeys(find_columns(header, segments, TABLE)))
    if target in segments:
        raise InvalidInput(
            option("segment") + " must name a column such as the machine's, not the target."
        )
    lot_column = None if group is None else roles[1]
    table = missing.blank(table, keep=lot_column)

    positions = [_labelled_positions(table, target, TABLE, warnings)]
    tables = {TABLE: table.iloc[positions[0]]}
    merged = None if keep_case else warnings
    names = _merge(as_text(tables[TABLE][target]), merged)
    classes = order_classes(names.unique().tolist(), target)
    labels = [match_classes(names, classes)]
    warnings += doubtful_classes(classes)
    stated = {name: _kind_to_keep(tables[TABLE][name]) for name in vouched} | stated
    clock = _time_column(tables[TABLE], target, time)
    if clock and not time and not is_dates(table[clock]) and clock not in {*stated, *left_out}:
        warnings += [] if scores else [_times_left_out(clock, "number")]
        left_out.add(clock)
    left_out |= {*segments, *([clock] if clock and time else [])} - stated.keys()
    kinds = _find_features(tables[TABLE], left_out, stated, [] if scores else warnings)
    if certify is not None:
        certify = _numbered(certify)
        certify.columns = pd.Index(respell_columns(list(certify.columns), header))
        find_columns(list(certify.columns), [*roles, *kinds, *segments], CERTIFY_FILE)
        certify = missing.blank(certify, keep=lot_column)
        positions.append(_labelled_positions(certify, target, CERTIFY_FILE, warnings))
        tables[CERTIFY_FILE] = certify.iloc[positions[1]]
        complaint = "The certify file has classes that the table lacks"
        labels.append(match_classes(tables[CERTIFY_FILE][target], classes, complaint))

    read = [_read_feature(tables, name, kind, merged) for name, kind in kinds.items()]
    found, columns = zip(*read, strict=True)
    headers = dict.fromkeys(name for each in tables.values() for name in each.columns)
    ignored = tuple(name for name in headers if name not in kinds)
    known, codes, notes = learn_segments({name: _joined_text(tables, name) for name in segments})
    others = pd.concat(tables.values(), join="inner", ignore_index=True)
    others = others.drop(columns=[target, *segments, *filter(None, [clock])], errors="ignore")
    return LabelledRows(
        schema=Schema(found, ignored, (), missing, segments=known),
        target=target,
        classes=classes,
        x=np.column_stack(columns),
        labels=np.concatenate(labels),
        lots=None if lot_column is None else index_lots(_joined_text(tables, lot_column)),
        reserved=np.arange(len(columns[0])) >= len(tables[TABLE]),
        positions=np.concatenate(positions),
        row_numbers=np.concatenate([each.index for each in tables.values()]),
        warnings=(*(each if isinstance(each, str) else str(each) for each in warnings), *notes),
        segment=codes if known else None,
        group=lot_column,
        time=clock,
        is_time_stated=time is not None,
        times=None if clock is None else _joined_times(tables, clock),
        vouched=tuple(vouched),
        possible_lots={} if group else find_possible_lots(others, ignored),
    )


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


def _joined_times(tables: dict[str, pd.DataFrame], name: str) -> Floats:
    """A certify file that gives none is taken to be the latest."""
    return np.concatenate(
        [
            read_times(table[name]) if name in table else np.full(len(table), np.inf)
            for table in tables.values()
        ]
    )


def _times_left_out(name: str, kind: Kind) -> Message:
    return (
        f"Column {quote(name)} was left out: it holds dates or times, and new rows will "
        "have new ones. To keep it, name it with " + option(kind) + "."
    )


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    table = number_rows(table)
    require_distinct(list(table.columns))
    return table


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


def _labelled_positions(table: pd.DataFrame, target: str, name: str, warnings: _Warnings) -> Ints:
    has_class = rows_with_class(table, target, name)
    if not has_class.all():
        found = (
            f"Rows of {name} with no class were left out: {(~has_class).sum()}, "
            f"the first being row {table.index[~has_class][0]}."
        )
        doubt = Caveat(f"{found} If those are the hard parts, limits promise too much.")
        warnings.append(doubt if (~has_class).mean() >= NOTABLE_UNLABELLED else found)
    return np.flatnonzero(has_class)


def _merge(text: pd.Series, warnings: _Warnings | None) -> pd.Series:
    """Merge the spellings of each value, with a warning. If `warnings` is None, keep them."""
    if warnings is None:
        return text
    text, changes = merge_spellings(text)
    if changes:
        shown = ", ".join(f"{quote(old)} as {quote(changes[old])}" for old in list(changes)[:4])
        warnings.append(
            f"Column {quote(text.name)} spells some values in more than one way, and was read with "
            f"{shown}{' and so on' if len(changes) > 4 else ''}. If they differ, give "
            + option("keep_case")
            + "."
        )
    return text


def _find_features(
    table: pd.DataFrame, left_out: set[str], stated: Mapping[str, Kind], warnings: _Warnings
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


def _read_feature(
    tables: dict[str, pd.DataFrame], name: str, kind: Kind, merged: _Warnings | None
) -> tuple[Feature, Floats]:
    if kind == "number":
        columns = [as_numbers(table[name], table_name) for table_name, table in tables.items()]
        return Feature(name, kind), np.concatenate(columns)
    text = _merge(as_categories(_joined_text(tables, name)), merged)
    feature = Feature(name, kind, tuple(sorted(set(text) - {""})))
    return feature, np.array([feature.codes.get(cell, np.nan) for cell in text])


def _joined_text(tables: dict[str, pd.DataFrame], name: str) -> pd.Series:
    joined: pd.Series = pd.concat([as_text(table[name]) for table in tables.values()])
    return joined
