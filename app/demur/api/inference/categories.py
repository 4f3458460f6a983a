"""Categories that are numbers, sent in a tensor whose floats are too narrow to spell them."""

from collections import defaultdict
from typing import Any

import numpy as np

from demur.api.inference.schemas import Datatype
from demur.api.inference.tensors import NARROW_TYPES
from demur.errors import InvalidInput
from demur.tables.cells import parse_number, quote, quote_all
from demur.tables.reading.narrow_floats import widen
from demur.tables.schema.features import Feature


def restore_categories(values: list[Any], feature: Feature, datatype: Datatype) -> list[Any]:
    """Each value as the category that this type would round to it, such as 1.0625 for 1.062."""
    if datatype not in NARROW_TYPES or not feature.categories:
        return values
    numbers = np.array([parse_number(category) for category in feature.categories], np.float64)
    with np.errstate(over="ignore"):
        arrivals = widen(numbers.astype(NARROW_TYPES[datatype]))
    meanings = defaultdict(list)
    for place in np.flatnonzero(np.isfinite(arrivals)):
        meanings[float(arrivals[place])].append(feature.categories[place])
    restored = {}
    for value in meanings.keys() & {each for each in values if type(each) is float}:
        meant = {parse_number(category) for category in meanings[value]}
        if len(meant) > 1:
            raise InvalidInput(
                f"As {datatype}, the categories {quote_all(meanings[value])} of the feature "
                f"{quote(feature.name)} are one number. Send it as FP64 or BYTES."
            )
        restored[value] = meant.pop()
    return [restored.get(each, each) if type(each) is float else each for each in values]
