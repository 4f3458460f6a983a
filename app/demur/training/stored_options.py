"""Gives a refit on an export the options with which the line's model was fitted."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from demur.errors import InvalidInput
from demur.tables.cells import fold, quote, quote_all, spreadsheet_cell
from demur.tables.exports.columns import OPTIONS, feature_column
from demur.tables.options import ColumnOptions
from demur.tables.schema.columns import as_text, parse_numbers
from demur.tables.schema.context import PREFIX as CONTEXT
from demur.training.options import FitOptions


def recall_options(export: pd.DataFrame, given: FitOptions) -> tuple[FitOptions, list[str]]:
    """The options, and a notice. What the user says of a column now replaces what was said then."""
    stored = _latest(export)
    named = (*given.ignore, *given.features, *given.categories, *given.numbers, given.group)
    settled = {fold(name) for name in named if name}

    def recalled(*names: str | None) -> tuple[str, ...]:
        unsettled = (name for name in names if name and fold(name) not in settled)
        return tuple(name for name in unsettled if _header(name) in export)

    def sent(names: tuple[str, ...]) -> tuple[str, ...]:
        headers = ((name, each) for name in names for each in (_header(name), CONTEXT + name))
        filled = (name for name, each in headers if each in export and any(as_text(export[each])))
        return tuple(dict.fromkeys(filled))

    ignore, group = sent(recalled(*stored.ignore)), () if given.group else recalled(stored.group)
    options = replace(
        given,
        ignore=given.ignore + ignore,
        features=given.features + sent(recalled(*stored.features)),
        categories=given.categories + recalled(*stored.categories),
        segments=given.segments or sent(recalled(*stored.segments)),
        missing=tuple(dict.fromkeys(given.missing + stored.missing)),
        group=given.group or next(iter(group), None),
        time=given.time or stored.time,
    )
    said = [f"it left out {quote_all(list(ignore))}"] * bool(ignore)
    said += [f"its lots are in {quote(name)}" for name in group]
    notice = f"The options of the line's model were repeated: {', and '.join(said)}."
    return options, [notice] if said else []


def _header(name: str) -> str:
    return str(spreadsheet_cell(feature_column(name)))


def _latest(export: pd.DataFrame) -> ColumnOptions:
    if OPTIONS not in export:
        return ColumnOptions()
    revisions = np.nan_to_num(parse_numbers(export["revision"])[0])
    cell = as_text(export[OPTIONS]).iloc[int(revisions.argmax())]
    try:
        return TypeAdapter(ColumnOptions).validate_json(cell or "{}")
    except (ValidationError, InvalidInput):
        raise InvalidInput(
            f"Column {quote(OPTIONS)} of the export has {quote(cell)}, which is not as the line "
            "wrote it. Export again, or delete the column and give the first fit's options."
        ) from None
