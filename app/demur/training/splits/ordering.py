"""Decides whether a table's latest rows must certify, and says what drift means for its limits."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from demur.arrays import Floats, Ints
from demur.messages import Caveat
from demur.tables.cells import quote
from demur.tables.schema.labelled import LabelledRows
from demur.training.checks.drift import find_drift

# The earlier rows may choose freely, since the latest are independent of that choice. A choice
# that looks at the latest too can add its level to a certificate's chance of being wrong.
EARLIER, EARLIER_LEVEL, WHOLE_LEVEL = 0.75, 1e-2, 1e-4
MOST_ROWS, MOST_CELLS, MOST_NAMED = 20_000, 1_000_000, 4
_RUNNING = "A running limit holds under drift."


@dataclass(frozen=True)
class Order:
    """`places` (n,) rise with time, one for each lot. They are None if the table gives no times."""

    places: Ints | None
    drifting: list[str]

    def latest_caveat(self, rows: LabelledRows, *, by_class: bool) -> Caveat:
        which = "of each class certify, in the table's class mix" if by_class else "certify"
        return Caveat(
            f"The table drifts with {quote(rows.time)}, in {self._named}, so the latest rows "
            f"{which}. Limits hold for parts like those, and may break if the drift goes on. "
            + _RUNNING
        )

    def untimed_caveat(self) -> Caveat:
        return Caveat(
            f"The rows change along the table, in {self._named}. If they are in order of time, new "
            "parts are not like the held-out rows, and limits promise too much. Name the column of "
            "times or serial numbers with --time, or that of lots with --group, or give the latest "
            "rows as --certify."
        )

    def stale_caveat(self, rows: LabelledRows) -> Caveat:
        return Caveat(
            f"The table drifts with {quote(rows.time)}, in {self._named}. Limits hold for parts "
            f"like those of the certify file, which should be the latest. {_RUNNING}"
        )

    @property
    def _named(self) -> str:
        more = len(self.drifting) - MOST_NAMED
        return ", ".join(self.drifting[:MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def find_order(rows: LabelledRows, drawn: Ints, lots: Ints, seed: int) -> Order:
    """Judged on the `drawn` rows, which might be held out, and their lots (n,)."""
    if rows.times is None:
        return _own_order(rows, drawn, lots, seed)
    places = _places(rows.times, lots, seed)
    earlier = drawn[places[drawn] <= np.quantile(np.unique(places[drawn]), EARLIER)]
    found = _drift(rows, drawn, places, WHOLE_LEVEL) or _drift(rows, earlier, places, EARLIER_LEVEL)
    if not (found or rows.is_time_stated) and (own := _own_order(rows, drawn, lots, seed)).drifting:
        return own  # These dates are of something else.
    return Order(places, found)


def _own_order(rows: LabelledRows, drawn: Ints, lots: Ints, seed: int) -> Order:
    places = _places(np.arange(len(lots), dtype=np.float64), lots, seed)
    is_sorted = _is_sorted_by_class(rows.labels[drawn], lots[drawn])
    return Order(None, [] if is_sorted else _drift(rows, drawn, places, WHOLE_LEVEL))


def _places(times: Floats, lots: Ints, seed: int) -> Ints:
    """(n,) the rank of each row's lot. A row with no time is old, and ties fall at random."""
    lots = np.unique(lots, return_inverse=True)[1]
    means = np.bincount(lots, rankdata(np.nan_to_num(times, nan=-np.inf))) / np.bincount(lots)
    order = np.lexsort((np.random.default_rng(seed).random(len(means)), means))
    return np.asarray(order.argsort()[lots])


def _drift(rows: LabelledRows, drawn: Ints, places: Ints, level: float) -> list[str]:
    columns = [j for j in rows.own_columns if rows.schema.names[j] != rows.time]
    most = min(MOST_ROWS, MOST_CELLS // max(1, len(columns)))
    drawn = np.random.default_rng(0).permutation(drawn)[:most]
    features, x = [rows.schema.features[j] for j in columns], rows.x[drawn][:, columns]
    return find_drift(features, x, rows.labels[drawn], places[drawn], level)


def _is_sorted_by_class(labels: Ints, lots: Ints) -> bool:
    """Such a file changes class far less often than chance would, and says nothing of time."""
    labels = labels[np.sort(np.unique(lots, return_index=True)[1])]
    counts = np.bincount(labels)
    changes_by_chance = len(labels) * (1 - np.square(counts / len(labels)).sum())
    return bool(np.count_nonzero(np.diff(labels)) < max(len(counts), 0.1 * changes_by_chance))
