"""Whether a table's rows change with time, so that its latest rows must certify.

They may change in their class mix, or in a column within a class. Each test compares a trend, or
one stretch, with what any order of the same values would give.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from demur.arrays import Bools, Floats, Ints
from demur.messages import Caveat
from demur.tables.cells import quote
from demur.tables.labelled.rows import LabelledTable
from demur.tables.schema.features import Feature

# The earlier rows may choose freely, since the latest are independent of that choice. A choice
# that looks at the latest too can add its level to a certificate's chance of being wrong.
EARLIER, EARLIER_LEVEL, WHOLE_LEVEL = 0.75, 1e-2, 1e-4
MOST_ROWS, MOST_CELLS, MOST_NAMED = 20_000, 1_000_000, 4
_RUNNING = "A running limit holds under drift."

STRETCHES = 5
FEWEST_UNITS = 30
FEWEST_APART = 25  # The rows off a column's commonest value, for a normal tail to hold.
MOST_CLASSES, MOST_CATEGORIES = 8, 8
CLASS_MIX = "the class mix"


@dataclass(frozen=True)
class Order:
    """`places` (n,) rise with time, one for each lot. They are None if the table gives no times."""

    places: Ints | None
    drifting: list[str]

    def latest_caveat(self, rows: LabelledTable, *, by_class: bool) -> Caveat:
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

    def stale_caveat(self, rows: LabelledTable) -> Caveat:
        return Caveat(
            f"The table drifts with {quote(rows.time)}, in {self._named}. Limits hold for parts "
            f"like those of the certify file, which should be the latest. {_RUNNING}"
        )

    @property
    def _named(self) -> str:
        more = len(self.drifting) - MOST_NAMED
        return ", ".join(self.drifting[:MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def find_order(rows: LabelledTable, drawn: Ints, lots: Ints, seed: int) -> Order:
    """Judged on the `drawn` rows, which might be held out, and their lots (n,)."""
    if rows.times is None:
        return _own_order(rows, drawn, lots, seed)
    places = _places(rows.times, lots, seed)
    earlier = drawn[places[drawn] <= np.quantile(np.unique(places[drawn]), EARLIER)]
    found = _drift(rows, drawn, places, WHOLE_LEVEL) or _drift(rows, earlier, places, EARLIER_LEVEL)
    if not (found or rows.is_time_stated) and (own := _own_order(rows, drawn, lots, seed)).drifting:
        return own  # These dates are of something else.
    return Order(places, found)


def _own_order(rows: LabelledTable, drawn: Ints, lots: Ints, seed: int) -> Order:
    places = _places(np.arange(len(lots), dtype=np.float64), lots, seed)
    is_sorted = _is_sorted_by_class(rows.labels[drawn], lots[drawn])
    return Order(None, [] if is_sorted else _drift(rows, drawn, places, WHOLE_LEVEL))


def _places(times: Floats, lots: Ints, seed: int) -> Ints:
    """(n,) the rank of each row's lot. A row with no time is old, and ties fall at random."""
    lots = np.unique(lots, return_inverse=True)[1]
    means = np.bincount(lots, rankdata(np.nan_to_num(times, nan=-np.inf))) / np.bincount(lots)
    order = np.lexsort((np.random.default_rng(seed).random(len(means)), means))
    return np.asarray(order.argsort()[lots])


def _drift(rows: LabelledTable, drawn: Ints, places: Ints, level: float) -> list[str]:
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


def find_drift(
    features: Sequence[Feature], x: Floats, labels: Ints, places: Ints, level: float
) -> list[str]:
    """What drifts in the rows x (n, d), the clearest first. Steady rows show any at this `level`.

    `places` (n,) rise with time. Rows that share one are a lot, which counts once.
    """
    classes = np.argsort(-np.bincount(labels), kind="stable")[:MOST_CLASSES]
    measures = [
        (quote(feature.name), values)
        for feature, column in zip(features, x.T, strict=True)
        for values in _measures(feature, column)
    ]
    names = [CLASS_MIX] * len(classes) + [name for name, _ in measures]
    values = np.column_stack([labels[:, None] == classes, *(each for _, each in measures)])
    values, is_column = values.astype(np.float64), np.arange(len(names)) >= len(classes)
    centred = values - is_column * pd.DataFrame(values).groupby(labels).transform("mean").to_numpy()
    found = [_deviations(centred, places) * _varies(values)]
    for own in (labels == each for each in classes):
        found.append(_deviations(values[own], places[own]) * _varies(values[own]))
    deviations = np.vstack(found)
    limit = -ndtri(level / 2 / max(1, int(np.count_nonzero(deviations))))
    worst = deviations.max(axis=0)
    return list(dict.fromkeys(names[j] for j in np.argsort(-worst) if worst[j] > limit))


def _measures(feature: Feature, column: Floats) -> Iterator[Floats]:
    missing = np.isnan(column)
    if missing.any():
        yield missing.astype(np.float64)
    if feature.kind == "number":
        ranks = np.full(len(column), 0.5)
        ranks[~missing] = (rankdata(column[~missing]) - 0.5) / max(1, (~missing).sum())
        yield ranks
        yield np.where(missing, 0.25, np.abs(ranks - 0.5))  # A gauge may grow noisy.
    else:
        codes, counts = np.unique(column[~missing], return_counts=True)
        for code in codes[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]]:
            yield (column == code).astype(np.float64)


def _varies(values: Floats) -> Bools:
    """(m,) which measures (n, m) have enough rows off their median."""
    middle = np.partition(values, len(values) // 2, axis=0)[len(values) // 2] if len(values) else 0
    return np.asarray((values != middle).sum(axis=0) >= FEWEST_APART)


def _deviations(values: Floats, places: Ints) -> Floats:
    """(1 + stretches, m) of the trend and of each stretch, in standard errors."""
    means = pd.DataFrame(values).groupby(places).mean().to_numpy()
    if len(means) < FEWEST_UNITS:
        return np.zeros((1 + STRETCHES, values.shape[1]))
    when = (np.arange(len(means)) + 0.5) / len(means)
    contrasts = np.vstack([when, (when * STRETCHES).astype(int) == np.arange(STRETCHES)[:, None]])
    contrasts -= contrasts.mean(axis=1, keepdims=True)
    contrasts /= np.linalg.norm(contrasts, axis=1, keepdims=True)
    return np.asarray(np.abs(contrasts @ means) / np.maximum(means.std(axis=0, ddof=1), 1e-9))
