"""A table of another model's class probabilities, in columns named CLASS or CLASS@MEMBER."""

from dataclasses import replace

import numpy as np

from demur.arrays import Floats
from demur.errors import InvalidInput
from demur.messages import option
from demur.tables.cells import Values, quote, quote_all
from demur.tables.labelled.rows import CERTIFY_FILE, TABLE, LabelledTable
from demur.tables.schema.classes import order_classes
from demur.tables.schema.features import Schema, sum_tolerance

Columns = dict[str, dict[str, int]]
"""For each member, the column of x that holds each class. A lone member's name is empty."""


def keep_probabilities(rows: LabelledTable) -> LabelledTable:
    """The rows with their probabilities as the only features, each checked as a request's are.

    A class that has a column but no row is a class all the same.
    """
    members = _find_columns(rows)
    classes = order_classes({name for each in members.values() for name in each}, rows.target)
    for member, columns in members.items():
        if absent := [name for name in classes if name not in columns]:
            raise _no_columns([f"{name}@{member}" for name in absent], rows)
    kept = sorted(j for columns in members.values() for j in columns.values())
    places = {j: place for place, j in enumerate(kept)}
    others = [name for j, name in enumerate(rows.schema.names) if j not in places]
    schema = Schema(
        tuple(rows.schema.features[j] for j in kept),
        (*rows.schema.ignored, *others),
        tuple(tuple(places[columns[name]] for name in classes) for columns in members.values()),
        rows.schema.missing,
        segments=rows.schema.segments,
    )
    x = rows.x[:, kept]
    for row, number, reserved in zip(x, rows.row_numbers, rows.reserved, strict=True):
        try:
            schema.check_probabilities(row.tolist())
        except InvalidInput as error:
            table = CERTIFY_FILE if reserved else TABLE
            raise InvalidInput(f"Row {number} of {table}: " + error.message) from None
    notice = f"Columns that hold no class's probability were left out: {quote_all(others)}."
    return replace(
        rows,
        schema=schema,
        classes=classes,
        x=x,
        labels=np.array([classes.index(name) for name in rows.classes])[rows.labels],
        warnings=(*rows.warnings, notice) if others else rows.warnings,
    )


def _find_columns(rows: LabelledTable) -> Columns:
    """Where some columns name a member, a bare CLASS column, such as their mean, is not used."""
    labelled = Values(rows.classes)
    members: Columns = {}
    for j, feature in enumerate(rows.schema.features):
        name, member = feature.name, ""
        if "@" in name and labelled.find(name) is None:
            name, _, member = (piece.strip() for piece in name.rpartition("@"))
        name = labelled.find(name) or name
        if feature.kind == "number" and members.setdefault(member, {}).setdefault(name, j) != j:
            first = rows.schema.names[members[member][name]]
            raise InvalidInput(
                f"Columns {quote(first)} and {quote(feature.name)} are both for the class "
                f"{quote(name)}. Leave one out with " + option("ignore") + "."
            )
    members = {m: each for m, each in members.items() if not each.keys().isdisjoint(rows.classes)}
    if len(members) > 1:
        members.pop("", None)
    named = {name for columns in members.values() for name in columns}
    if absent := [name for name in rows.classes if name not in named]:
        raise _no_columns(absent, rows)
    if "" in members:
        members[""] = _classes_among(members[""], rows)
    return members


def _classes_among(columns: dict[str, int], rows: LabelledTable) -> dict[str, int]:
    """A column that names no row's class is a class only if the probabilities sum to 1 with it."""

    def misfit(total: Floats) -> float:
        return float(np.abs(np.nan_to_num(total) - 1).mean())

    kept = {name: columns[name] for name in rows.classes}
    total = rows.x[:, list(kept.values())].sum(axis=1)
    for name, j in sorted(columns.items(), key=lambda item: rows.x[:, item[1]].sum()):
        more = total + rows.x[:, j]
        fits = (more <= 1 + sum_tolerance(len(columns))).all() and (rows.x[:, j] >= 0).all()
        # Some leeway, for a class that is so unlikely that rounding hides it.
        if name not in kept and fits and misfit(more) <= misfit(total) + 0.005:
            kept[name], total = j, more
    return kept


def _no_columns(names: list[str], rows: LabelledTable) -> InvalidInput:
    return InvalidInput(
        option("scores")
        + f" needs a column of probabilities named {quote_all(names)}, and the table has "
        f"{quote_all(list(rows.schema.names), most=20)}. Name each column CLASS, or CLASS@MEMBER "
        f"for an ensemble, with the classes of column {quote(rows.target)}."
    )
