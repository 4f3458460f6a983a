"""What a line has to teach: its inspected parts, in the terms of the model that is to learn."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.tables.cells import MISSING_TEXT, Values, spell
from demur.tables.schema.features import Schema

NEW_CATEGORY_ROWS, MOST_NEW_CATEGORIES, MOST_CATEGORIES = 10, 20, 1_000
HELD_OUT_SHARE = 0.2
# Neighbouring parts are alike, so they are held out together.
_BLOCK = 8
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Parts:
    """Decisions of a line, the newest first.

    decisions  (n,) their ids
    x          (n, d)
    withheld   (n,) whether the answer was a subset or a reject
    held_out   (n,) whether the row is kept from training, for as long as it is recent
    segment    (n,) their codes, which are 0 if the model has no segments
    """

    decisions: Ints
    x: Floats
    withheld: Bools
    held_out: Bools
    segment: Ints

    def take(self, rows: Ints | Bools) -> "Parts":
        return Parts(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class Lesson:
    """`inspected` have the classes `truths`. `recent` is a fair sample of the line's parts.

    `carried` are the truths of the parent's carried rows, where the log still has those. None
    is a row that may not be used.
    """

    schema: Schema
    inspected: Parts
    truths: Sequence[str]
    recent: Parts
    carried: Mapping[int, str | None]


def is_held_out(decisions: Ints) -> Bools:
    """(n,) a fifth of all ids. It never changes, so that two models can be compared on them.

    Multiples of the golden ratio spread the blocks evenly, and keep step with no machine's cycle.
    """
    return np.asarray((decisions // _BLOCK * _GOLDEN) % 1 < HELD_OUT_SHARE)


def with_new_categories(schema: Schema, rows: Sequence[Mapping[str, Any]]) -> Schema:
    """Appends the categories that have become common. The earlier ones keep their codes."""
    features = list(schema.features)
    for place, feature in enumerate(features):
        if feature.kind != "category":
            continue
        given = (row.get(feature.name) for row in rows)
        counts = Counter(spell(each) for each in given if each is not None)
        categories = feature.categories
        most = min(MOST_CATEGORIES, len(categories) + MOST_NEW_CATEGORIES)
        for text, count in counts.most_common():
            if count < NEW_CATEGORY_ROWS or len(categories) >= most:
                break
            is_missing = text.lower() in MISSING_TEXT or text in schema.missing
            if not (is_missing or text in categories or Values(categories).find(text)):
                categories += (text,)
        features[place] = replace(feature, categories=categories)
    return replace(schema, features=tuple(features))
