"""Warnings about single columns of numbers: wild cells, codes for no reading, and constants."""

import numpy as np

from demur.arrays import Bools, Ints
from demur.messages import Message, option
from demur.tables.cells import quote, quote_all
from demur.tables.schema.labelled import CERTIFY_FILE, LabelledRows
from demur.training.checks.wild_cells import find_codes, is_wild
from demur.training.sources.inputs import fit_scaler

CODE_DEVIATIONS = 10.0  # Nearer than this, 999 may well be a reading.
MOST_COLUMNS = 5
MOST_VALUES = 4
_DECLARE = " If such a value stands for no reading, declare it with " + option("missing") + "."


def warn_of_columns(rows: LabelledRows, train: Ints) -> list[str]:
    """Every row is judged by the scaling of the train rows, as the model will judge it."""
    scaler = fit_scaler(rows.x[train])
    wild = is_wild(scaler.standardise(rows.x), rows.x)
    far: dict[str, tuple[int, Message]] = {}
    constants: dict[str, float] = {}
    for j, feature in enumerate(rows.schema.features):
        column, present = rows.x[:, j], ~np.isnan(rows.x[:, j])
        if feature.kind != "number" or not present[train].any():
            continue
        tame = column[train][present[train] & ~wild[train, j]]
        if len(tame) and not np.ptp(tame):
            constants[feature.name] = tame[0]
        codes = np.zeros(len(column), bool)
        codes[present] = find_codes(column[present], CODE_DEVIATIONS)
        if (common := codes & ~wild[:, j]).any():
            effect = "The model takes them for measurements, which blurs the others."
            far[feature.name] = common.sum(), _far_cells(rows, j, common, effect)
        elif wild[:, j].any():
            effect = "The scaling leaves them out, and rows with such a cell are novel."
            far[feature.name] = wild[:, j].sum(), _far_cells(rows, j, wild[:, j], effect)
    worst = sorted(far, key=lambda name: -far[name][0])
    warnings = [far[name][1] for name in worst[:MOST_COLUMNS]]
    if others := worst[MOST_COLUMNS:]:
        warnings.append(f"More columns have such cells: {quote_all(others)}." + Message())
    if constants:
        warnings.append(_constant_columns(constants))
    return list(map(str, warnings))


def _far_cells(rows: LabelledRows, j: int, cells: Bools, effect: str) -> Message:
    places = np.flatnonzero(cells)
    values, firsts, counts = np.unique(rows.x[places, j], return_index=True, return_counts=True)
    found = []
    for k in np.argsort(-counts, kind="stable")[:MOST_VALUES]:
        first = places[firsts[k]]
        row = f"row {rows.row_numbers[first]}" + f" of {CERTIFY_FILE}" * bool(rows.reserved[first])
        where = row if counts[k] == 1 else f"{counts[k]:,} cells, first in {row}"
        found.append(f"{_show(values[k])} in {where}")
    if len(values) > MOST_VALUES:
        found.append(f"and {len(values) - MOST_VALUES:,} more")
    name = quote(rows.schema.names[j])
    return (
        f"Column {name} has values far from all its others: {'; '.join(found)}. {effect}" + _DECLARE
    )


def _constant_columns(constants: dict[str, float]) -> Message:
    if len(constants) == 1:
        [(name, value)] = constants.items()
        found = f"Column {quote(name)} is constant in the train rows, at {_show(value)}"
    else:
        found = f"Columns {quote_all(list(constants))} are constant in the train rows"
    return (
        f"{found}, so the model knows nothing of other values there. If those would be harmless, "
        "leave such a column out with " + option("ignore") + "."
    )


def _show(value: float) -> str:
    """With every digit, so that it can be declared as it is shown."""
    return repr(float(value)).removesuffix(".0")
