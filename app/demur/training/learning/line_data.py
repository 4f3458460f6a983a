"""What a new model learns from: the line's inspected parts, encoded for it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.tables.cells import MISSING_TEXT, Values, quote_all, spell
from demur.tables.schema.features import Schema

NEW_CATEGORY_ROWS, MOST_NEW_CATEGORIES, MOST_CATEGORIES = 10, 20, 1_000
HELD_OUT_SHARE = 0.2
# Neighbouring parts are alike, so they are held out together.
_BLOCK = 8
_GOLDEN = (5**0.5 - 1) / 2


class TooFewOutcomes(Exception):
    """There are too few rows to train on, or to hold out."""


@dataclass(frozen=True)
class LineRows:
    """Decisions of a line, the newest first.

    id         (n,)
    x          (n, d)
    withheld   (n,) whether the answer was a subset or a reject
    chance     (n,) that each had of getting an outcome
    held_out   (n,) whether the row is kept from training, for as long as it is recent
    segment    (n,) their codes, which are 0 if the model has no segments
    """

    id: Ints
    x: Floats
    withheld: Bools
    chance: Floats
    held_out: Bools
    segment: Ints

    def take(self, rows: Ints | Bools) -> "LineRows":
        return LineRows(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class LineData:
    """`inspected` have the classes `truths`. `recent` is a fair sample of the line's parts.

    `carried` are the truths of the parent's carried rows, where the log still has those. None
    is a row that may not be used. The two models are compared on decisions after `last_seen`.
    """

    schema: Schema
    inspected: LineRows
    truths: Sequence[str]
    recent: LineRows
    carried: Mapping[int, str | None]
    last_seen: int = 0

    @property
    def ids(self) -> list[int]:
        """The decisions whose outcomes it has."""
        return [*self.inspected.id.tolist(), *self.carried]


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


def word_new_classes(names: list[str]) -> list[str]:
    """A warning, if the model has gained any."""
    effect = "Each limit that counted such parts while they were new goes on counting them."
    return [f"The model has learned {quote_all(names)}. {effect}"] if names else []
