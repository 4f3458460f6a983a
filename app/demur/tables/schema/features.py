"""The features that a model takes, and how a request's values become one row of numbers."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import starmap
from numbers import Real
from operator import itemgetter
from struct import Struct
from typing import Any, Literal

import msgspec
import numpy as np

from demur.arrays import Bools, Floats
from demur.errors import InvalidInput
from demur.tables.cells import MISSING_TEXT, Values, parse_number, quote, quote_all, spell
from demur.tables.schema.context import Context
from demur.tables.schema.missing import NONE_DECLARED, MissingValues
from demur.tables.schema.segments import NO_SEGMENTS, Segments

Kind = Literal["number", "category"]
EncodedRow = tuple[list[float], list[str]]
"""One row of x, and its warnings."""
UNSEEN = math.copysign(math.nan, -1)
"""A category that no train row had. It is missing to a model, and only its sign sets it apart."""
FLOAT_NOISE = 1e-6
_PLAIN_NUMBERS = frozenset({float, int})


@dataclass(frozen=True)
class Feature:
    """One column. A category's code is its place in `categories`, the commonest first.

    never_missing  a number that every train row had. A bundle keeps this with the networks' inputs
    """

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()
    never_missing: bool = field(default=False, compare=False)

    @cached_property
    def codes(self) -> Mapping[str, float]:
        return {category: float(code) for code, category in enumerate(self.categories)}

    @cached_property
    def spellings(self) -> Values:
        return Values(self.categories)


@dataclass(frozen=True)
class Schema:
    """The features in column order, and the columns that may be sent but are not used.

    members  if the features are another model's probabilities, the places of each member's set
    missing  the values that the fit declared to mean missing, in any feature
    promise  what warnings call the model's guarantee
    segments the columns whose values are read from a row's context, or else from its features
    from_picture  how many of the features an encoder gives
    """

    features: tuple[Feature, ...]
    ignored: tuple[str, ...] = ()
    members: tuple[tuple[int, ...], ...] = ()
    missing: MissingValues = NONE_DECLARED
    promise: str = field(default="The certificate", compare=False)
    segments: Segments = NO_SEGMENTS
    from_picture: int = 0

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def picture_names(self) -> tuple[str, ...]:
        """The features that come from a picture. They are the last."""
        return self.names[len(self.names) - self.from_picture :]

    def encode(self, features: Mapping[str, Any] | Sequence[Any]) -> EncodedRow:
        """Missing values become NaN, and unseen categories the NaN that is `UNSEEN`."""
        values = self._in_order(features)
        if (row := self.encode_plain(values)) is not None:
            return row, []
        if self.missing.values:
            values = [None if value in self.missing else value for value in values]
        row, warnings = self._encode_each(values)
        if self.members:
            self.check_probabilities(row)
        return row, warnings

    def with_segments(self, features: Any, context: Context | None) -> tuple[Any, Context | None]:
        """A part's features and context, each with the segments that only the other one gives."""
        if not self.segments:
            return features, context
        if not isinstance(features, Mapping):
            named = dict(zip(self.names, features, strict=False))
            return features, self.segments.located(context, named)
        context = self.segments.located(context, features)
        wanted = (self.segments.values.keys() & self.names) - features.keys()
        return {**features, **{name: (context or {}).get(name) for name in wanted}}, context

    def encode_plain(self, features: Any) -> list[float] | None:
        """The quick way, for the model's features and no others, by name or in order.

        None unless each is a finite number, or a category that is spelt as the model does.
        """
        if type(features) not in (dict, list, tuple) or len(features) != len(self.features):
            return None
        try:
            row = [features[name] for name in self.names] if type(features) is dict else [*features]
            if self.missing.values and not self.missing.numbers.isdisjoint(row):
                return None
            for place, codes in self._category_codes:
                row[place] = codes[row[place]]
            if not (_PLAIN_NUMBERS.issuperset(map(type, row)) and math.isfinite(sum(row, 0.0))):
                return None
        except (KeyError, TypeError, OverflowError):
            return None
        if self.members:
            self.check_probabilities(row)
        return row

    def encode_numbers(self, rows: Sequence[Any]) -> Floats | None:
        """(n, d) many such rows at once, which is quicker still. For a model of numbers alone."""
        width = len(self.features)
        if self._category_codes or self.members or width < 2 or set(map(len, rows)) != {width}:
            return None
        in_order = itemgetter(*self.names)
        try:
            ordered = [in_order(row) if type(row) is dict else row for row in rows]
            x = as_array(msgspec.convert(ordered, list[list[float]]), width)
        except (KeyError, msgspec.ValidationError):
            return None
        has_missing = self.missing.values and np.isin(x, list(self.missing.numbers)).any()
        return x if np.isfinite(x).all() and not has_missing else None

    @cached_property
    def _category_codes(self) -> list[tuple[int, Mapping[str, float]]]:
        numbered = enumerate(self.features)
        return [(place, each.codes) for place, each in numbered if each.kind == "category"]

    def _encode_each(self, values: Sequence[Any]) -> EncodedRow:
        row: list[float] = []
        warnings: list[str] = []
        for feature, value in zip(self.features, values, strict=True):
            if feature.kind == "category":
                row.append(_encode_category(feature, value, warnings))
            elif type(value) is float and math.isfinite(value):
                row.append(value)
            else:
                row.append(_encode_number(feature, value))
                if feature.never_missing and math.isnan(row[-1]):
                    warnings.append(
                        f"Feature {quote(feature.name)} is missing, which it was in no train row. "
                        f"{self.promise} does not cover such rows."
                    )
        return row, warnings

    def check_probabilities(self, row: Sequence[float]) -> None:
        """Refuse a row unless each member's values are probabilities that sum to 1."""
        for places in map(sorted, self.members):
            values = [row[place] for place in places]
            for place, value in zip(places, values, strict=True):
                if not -FLOAT_NOISE <= value <= 1 + FLOAT_NOISE:
                    found = "missing" if math.isnan(value) else f"{value:g}"
                    raise InvalidInput(
                        f"{quote(self.names[place])} must be a probability from 0 to 1, not "
                        f"{found}. Give the softmax of logits, and percentages divided by 100.",
                        field=f"features.{self.names[place]}",
                    )
            if abs(sum(values) - 1) > sum_tolerance(len(places)):
                raise InvalidInput(
                    f"The probabilities {quote_all([self.names[place] for place in places])} "
                    f"must sum to 1, but sum to {sum(values):.4g}.",
                    field="features",
                )

    def decode(self, row: Sequence[float]) -> dict[str, float | str | None]:
        """The named values that `encode` turns into this row."""
        values: dict[str, float | str | None] = {}
        for feature, value in zip(self.features, row, strict=True):
            if math.isnan(value):
                values[feature.name] = None
            elif feature.kind == "category":
                values[feature.name] = feature.categories[int(value)]
            else:
                values[feature.name] = float(value)
        return values

    def _in_order(self, features: object) -> Sequence[Any]:
        if type(features) is list and len(features) == len(self.features):
            return features
        if isinstance(features, Mapping):
            try:
                values = list(map(features.__getitem__, self.names))
            except KeyError:
                raise self._wrong_names(features) from None
            if len(features) > len(values) and not self._known.issuperset(features):
                raise self._wrong_names(features)
            return values
        if not isinstance(features, Sequence) or isinstance(features, str | bytes):
            raise InvalidInput(
                f"features must be an object of named values or a list, not {quote(features)}.",
                field="features",
            )
        if len(features) != len(self.features):
            raise InvalidInput(
                f"features has {len(features)} values, but the model takes {len(self.features)}, "
                f"in this order: {quote_all(list(self.names))}.",
                field="features",
            )
        return features

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.names + self.ignored)

    def _wrong_names(self, features: Mapping[str, Any]) -> InvalidInput:
        """Names both sides at once, since a misspelt name is one of each."""
        absent = [name for name in self.names if name not in features]
        unknown = [name for name in features if name not in self._known]
        faults = []
        if absent:
            faults.append(f"Missing features: {quote_all(absent)}; send null for an unknown value.")
        if unknown:
            faults.append(f"The model has no feature named {quote_all(unknown)}.")
        return InvalidInput(" ".join(faults), field=f"features.{(absent or unknown)[0]}")


def is_unseen(x: Floats) -> Bools:
    """Which cells of encoded rows are `UNSEEN`."""
    return np.asarray(np.isnan(x) & np.signbit(x))


def sum_tolerance(classes: int) -> float:
    """How far from 1 a set of probabilities may sum: what rounding to two decimals can do."""
    return min(max(0.005 * classes, 0.02), 0.25) + FLOAT_NOISE


def as_array(rows: Iterable[Sequence[float]], width: int) -> Floats:
    """(n, width), in half the time that numpy takes over lists."""
    content = bytearray().join(starmap(Struct(f"{width}d").pack, rows))
    return np.frombuffer(content).reshape(-1, width)


def _encode_number(feature: Feature, value: object) -> float:
    if value is None:
        return math.nan
    number = None
    if isinstance(value, str):
        number = parse_number(value)
    elif isinstance(value, int | Real) and not isinstance(value, bool):
        try:
            number = float(value)
        except OverflowError:
            value = math.inf
    if number is None or math.isinf(number):
        raise InvalidInput(
            f"Feature {quote(feature.name)} must be a finite number or null, not {quote(value)}.",
            field=f"features.{feature.name}",
        )
    return math.nan if math.isnan(number) else number  # Arithmetic may give a NaN either sign.


def _encode_category(feature: Feature, value: object, warnings: list[str]) -> float:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return math.nan
    if not isinstance(value, str | Real):
        raise InvalidInput(
            f"Feature {quote(feature.name)} is a category: send text or null, not {quote(value)}.",
            field=f"features.{feature.name}",
        )
    text = spell(value)
    # Tables spell JSON's true as True, true or TRUE, and its 7.0 as 7 or 7.0.
    if (category := feature.spellings.find(text)) is not None:
        return feature.codes[category]
    if text.lower() not in MISSING_TEXT:
        warnings.append(
            f"Feature {quote(feature.name)} has the unseen category {quote(text)}, "
            "which is treated as missing."
        )
        return UNSEEN
    return math.nan
