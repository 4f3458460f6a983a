"""Reads a table's cells, and those of its certify file, as labelled rows."""

import numpy as np
import pandas as pd

from demur.arrays import Floats, Ints
from demur.messages import Caveat, option
from demur.tables.cells import quote
from demur.tables.labelled.groups import find_possible_lots, index_lots, learn_segments
from demur.tables.labelled.roles import Warnings, choose_features, find_roles
from demur.tables.labelled.rows import CERTIFY_FILE, TABLE, LabelledTable
from demur.tables.options import NOTHING_STATED, ColumnOptions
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
    merge_spellings,
)
from demur.tables.schema.features import Feature, Kind, Schema
from demur.tables.schema.missing import MissingValues
from demur.tables.schema.times import read_times

NOTABLE_UNLABELLED = 0.01


def label_rows(
    table: pd.DataFrame,
    target: str,
    options: ColumnOptions = NOTHING_STATED,
    certify: pd.DataFrame | None = None,
) -> LabelledTable:
    """Type every column of `table`, and read `certify` in the same way.

    Beside `scores`, no other column can be a feature, so none is said to have been left out.
    """
    warnings: Warnings = []
    table, missing = _numbered(table), MissingValues(options.missing)
    header = list(table.columns)
    roles = find_roles(header, target, options)
    target, segments = roles.target, roles.segments
    table = missing.blank(table, keep=roles.group)

    positions = [_labelled_positions(table, target, TABLE, warnings)]
    tables = {TABLE: table.iloc[positions[0]]}
    merged = None if options.keep_case else warnings
    names = _merge(as_text(tables[TABLE][target]), merged)
    classes = order_classes(names.unique().tolist(), target)
    labels = [match_classes(names, classes)]
    warnings += doubtful_classes(classes)
    kinds, clock = choose_features(
        tables[TABLE], roles, options.time, [] if options.scores else warnings
    )
    if certify is not None:
        certify = _numbered(certify)
        certify.columns = pd.Index(respell_columns(list(certify.columns), header))
        needed = [target, *filter(None, [roles.group]), *kinds, *segments]
        find_columns(list(certify.columns), needed, CERTIFY_FILE)
        certify = missing.blank(certify, keep=roles.group)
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
    return LabelledTable(
        schema=Schema(found, ignored, (), missing, segments=known),
        target=target,
        classes=classes,
        x=np.column_stack(columns),
        labels=np.concatenate(labels),
        lots=None if roles.group is None else index_lots(_joined_text(tables, roles.group)),
        reserved=np.arange(len(columns[0])) >= len(tables[TABLE]),
        positions=np.concatenate(positions),
        row_numbers=np.concatenate([each.index for each in tables.values()]),
        warnings=(*(each if isinstance(each, str) else str(each) for each in warnings), *notes),
        segment=codes if known else None,
        group=roles.group,
        time=clock,
        is_time_stated=options.time is not None,
        times=None if clock is None else _joined_times(tables, clock),
        kept_features=tuple(roles.kept_features),
        possible_lots={} if roles.group else find_possible_lots(others, ignored),
    )


def _joined_times(tables: dict[str, pd.DataFrame], name: str) -> Floats:
    """A certify file that gives none is taken to be the latest."""
    return np.concatenate(
        [
            read_times(table[name]) if name in table else np.full(len(table), np.inf)
            for table in tables.values()
        ]
    )


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    table = number_rows(table)
    require_distinct(list(table.columns))
    return table


def _labelled_positions(table: pd.DataFrame, target: str, name: str, warnings: Warnings) -> Ints:
    has_class = rows_with_class(table, target, name)
    if not has_class.all():
        found = (
            f"Rows of {name} with no class were left out: {(~has_class).sum()}, "
            f"the first being row {table.index[~has_class][0]}."
        )
        doubt = Caveat(f"{found} If those are the hard parts, limits promise too much.")
        warnings.append(doubt if (~has_class).mean() >= NOTABLE_UNLABELLED else found)
    return np.flatnonzero(has_class)


def _merge(text: pd.Series, warnings: Warnings | None) -> pd.Series:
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


def _read_feature(
    tables: dict[str, pd.DataFrame], name: str, kind: Kind, merged: Warnings | None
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
