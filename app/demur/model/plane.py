"""The plane of a model with two features, for maps of its decisions."""

import numpy as np

from demur.arrays import Floats, Ints
from demur.model.model import Model
from demur.model.sources.networks import Networks

MOST_CATEGORIES = 12
_HALF_WIDTH = 3.0  # Standard deviations.


def has_plane(model: Model) -> bool:
    return len(model.schema.features) == 2 and bool(model.scorer.source(Networks))


def axis(model: Model, column: int, cells: int) -> Floats:
    """(cells,) even steps over the usual values of one feature, or over its commonest codes."""
    feature, scaler = model.schema.features[column], model.scorer.scaler
    assert scaler is not None
    if feature.kind == "category":
        return np.linspace(-0.499, len(feature.categories[:MOST_CATEGORIES]) - 0.501, cells)
    return np.asarray(
        scaler.center[column] + scaler.scale[column] * np.linspace(-_HALF_WIDTH, _HALF_WIDTH, cells)
    )


def points(model: Model, across: Floats, up: Floats) -> Floats:
    """(n, 2) encoded rows, from coordinates of any one shape."""
    x = np.column_stack([across.ravel(), up.ravel()])
    categorical = [feature.kind == "category" for feature in model.schema.features]
    x[:, categorical] = x[:, categorical].round()
    return x


def first_segment(model: Model, count: int) -> Ints | None:
    """The codes of so many points of a map, which shows the model's first segment."""
    segment = model.segment_of([model.schema.segments.first])
    return None if segment is None else segment.repeat(count)
