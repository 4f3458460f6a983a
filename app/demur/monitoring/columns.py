"""Finds the columns that have gone wrong on a line, as when a gauge dies."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.model import Model
from demur.monitoring.readings import Breach, RateTest, Summand
from demur.monitoring.sequential import Stream
from demur.monitoring.watch import COLUMNS_ALPHA, Check

_PREFIX = "column "
# A column's share of odd cells may be this far above its usual share, towards 1.
_TOLERANCE = 0.5
_LEAST_THRESHOLD = 0.05
_ORDINARY_ODDITIES = 10  # Rows of the fitted table. A small one cannot rule out as many.


@dataclass(frozen=True)
class OddCells:
    """Which `cells` (n, d) of some decisions are missing or uncovered, placed as in a `Stream`."""

    cells: Bools
    places: Ints
    start: int


def column_of(check: Check) -> str | None:
    is_column = check.kind == "signal" and check.name.startswith(_PREFIX)
    return check.name.removeprefix(_PREFIX) if is_column else None


def find_odd_cells(model: Model, x: Floats) -> Bools:
    return model.uncovered_columns(x) | np.isnan(x)


def suspects(model: Model, odd: OddCells) -> dict[Check, int]:
    """The columns with an odd cell, by their checks. No other can raise an alarm."""
    names, columns = model.schema.names, np.flatnonzero(odd.cells.any(axis=0)).tolist()
    return {Check("signal", _PREFIX + names[column]): column for column in columns}


def column_breaches(
    model: Model, odd: OddCells, resume: Mapping[Check, int]
) -> dict[Check, Breach]:
    """For the columns that are shown to be odd more often than in the table."""
    limits, breaches = _thresholds(model), {}
    for check, column in suspects(model, odd).items():
        cells, limit = odd.cells[:, column], float(limits[column])
        if _densest(cells) > limit:
            summands = [Summand(Stream(cells.astype(np.float64), odd.places, odd.start))]
            alpha = COLUMNS_ALPHA / len(limits)
            if breach := RateTest(summands, limit, alpha, resume.get(check, 0)).breach:
                breaches[check] = breach
    return breaches


def _densest(cells: Bools, rows: int = 50) -> float:
    """The highest share in any run of so many rows. It spares most columns their test."""
    return float(np.convolve(cells, np.ones(rows)).max()) / min(rows, len(cells))


def _thresholds(model: Model) -> Floats:
    """(d,) the share of odd cells that each column is tested against."""
    coverage, split = model.scorer.coverage, model.card["split"]
    if coverage is None:
        return np.ones(len(model.schema.features))
    least = max(_LEAST_THRESHOLD, _ORDINARY_ODDITIES / (split["train"] + split["tune"]))
    usual = coverage.absent
    is_ordinary = coverage.missing | coverage.unseen
    thresholds: Floats = np.where(is_ordinary, usual + _TOLERANCE * (1 - usual), 0).clip(least, 1)
    return thresholds
