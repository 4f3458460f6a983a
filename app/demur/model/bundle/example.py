"""Makes up an ordinary request from a model's averages."""

import math

import numpy as np

from demur.arrays import Floats
from demur.model.scoring.scorer import Scorer
from demur.model.sources.densities import Densities
from demur.tables.schema.features import Schema

_TOP_PROBABILITY = 0.9


def make_example(
    schema: Schema, scorer: Scorer, class_shares: Floats
) -> dict[str, float | str | None]:
    """The centre of the largest Gaussian, rounded, with each column's commonest category."""
    row = np.zeros(len(schema.features))
    for places in schema.members:
        row[list(places)] = round((1 - _TOP_PROBABILITY) / (len(places) - 1), 6)
        row[places[class_shares.argmax()]] = _TOP_PROBABILITY
    if (densities := scorer.source(Densities)) and scorer.scaler:
        columns, mixtures = densities.projection.columns, densities.mixtures
        z = densities.projection.basis @ mixtures.means[mixtures.weights.argmax()]
        center, scale = scorer.scaler.center[columns], scorer.scaler.scale[columns]
        row[columns] = list(map(_rounded, (center + scale * z).tolist(), scale.tolist()))
        if coverage := scorer.coverage:  # A constant stays exact, and an empty column empty.
            low, high = coverage.low[columns], coverage.high[columns]
            is_outside = (row[columns] < low) | (row[columns] > high)
            row[columns] = np.select([low > high, is_outside], [np.nan, center], row[columns])
    for place, feature in enumerate(schema.features):
        if feature.kind == "category":
            row[place] = 0 if feature.categories else np.nan
    return schema.decode(row.tolist())


def _rounded(value: float, scale: float) -> float:
    """To about a hundredth of the column's spread."""
    return round(value, 2 - math.floor(math.log10(scale)))
