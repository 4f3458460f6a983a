"""A model's card, as a bundle stores it and as it is shown. It shows no row of the table."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from demur.arrays import Floats
from demur.messages import Caveat
from demur.model.scoring.scorer import Scorer
from demur.model.sources.mixtures import Densities
from demur.tables.schema.features import Schema

# A title above the header may name a person, and so may the first cell of a doubtful row.
_TITLES = re.compile("Rows above the header|were read as parts")
_QUOTED_CELL = re.compile(r"""(row \d+) \(['"].*?\)(?=, row \d| and [\d,]+ more|\.$|\. Delete )""")

_TOP_PROBABILITY = 0.9


def card_to_store(card: Mapping[str, Any]) -> dict[str, Any]:
    """A new model has caveats of its own, and none that came with its parent's card."""
    stored = {name: value for name, value in card.items() if name != "example"}
    warnings = card["warnings"]
    caveats = [each for each in warnings if isinstance(each, Caveat)]
    return stored | {"warnings": list(map(without_titles, warnings)), "caveats": caveats}


def without_titles(warning: str) -> str:
    return _QUOTED_CELL.sub(r"\1", warning) if _TITLES.search(warning) else warning


def make_example(
    schema: Schema, scorer: Scorer, class_shares: Floats
) -> dict[str, float | str | None]:
    """A made-up request: the largest Gaussian's centre, and the commonest categories."""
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
