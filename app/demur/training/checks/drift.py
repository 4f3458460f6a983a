"""Whether a table's rows change with time: in their class mix, or in a column within a class.

Each test compares a trend, or one stretch, with what any order of the same values would give.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from demur.arrays import Bools, Floats, Ints
from demur.tables.cells import quote
from demur.tables.schema.features import Feature

STRETCHES = 5
FEWEST_UNITS = 30
FEWEST_APART = 25  # The rows off a column's commonest value, for a normal tail to hold.
MOST_CLASSES, MOST_CATEGORIES = 8, 8
CLASS_MIX = "the class mix"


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
