"""The columns by which a model's limits may be split, such as the machine or the supplier."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from demur.arrays import Ints
from demur.errors import InvalidInput
from demur.tables.cells import Names, Values, fold, quote
from demur.tables.schema.context import PREFIX, Context, read_context

MOST_VALUES, LONGEST_VALUE = 500, 100


@dataclass(frozen=True)
class Segments:
    """Each column's known values.

    A row's *digit* in a column is its value's place from 1, or 0 if it has none that is known. Its
    *code* is the number that its digits spell, so a row of which nothing is known has the code 0.
    """

    columns: tuple[tuple[str, tuple[str, ...]], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.columns)

    @classmethod
    def of(cls, values: Mapping[str, Sequence[str]]) -> Self:
        return cls(tuple((name, tuple(each)) for name, each in values.items()))

    def to_dict(self) -> dict[str, list[str]]:
        return {name: list(values) for name, values in self.columns}

    @cached_property
    def values(self) -> dict[str, tuple[str, ...]]:
        return dict(self.columns)

    def digit(self, column: str, text: str | None) -> int:
        spellings, digits = self._lookups[column]
        return digits.get(text and spellings.find(text), 0)

    def codes(self, contexts: Sequence[Mapping[str, Any] | None]) -> Ints:
        """(n,) from each row's context."""
        codes = np.zeros(len(contexts), np.int64)
        for name, place in self._places.items():
            digits = [self.digit(name, each.get(name)) if each else 0 for each in contexts]
            codes += place * np.array(digits, np.int64)
        return codes

    @property
    def first(self) -> Context:
        """The context of a part that has each column's first value."""
        return {name: values[0] for name, values in self.columns}

    def located(self, context: Context | None, features: Mapping[str, Any]) -> Context | None:
        """The context with the part's segments in it, under the model's names for them.

        A part may give them there or among its features. The log keeps this context, so whatever
        reads the log looks in one place.
        """
        located = {self._names.find(name) or name: text for name, text in (context or {}).items()}
        given = read_context({name: features[name] for name in self.values if name in features})
        for name, text in (given or {}).items():
            if fold(located.setdefault(name, text)) != fold(text):
                raise InvalidInput(
                    f"The segment {quote(name)} is {quote(located[name])} in `context` and "
                    f"{quote(text)} in `features`. Give it once.",
                    field=PREFIX + name,
                )
        return located or None

    def digits(self, codes: Ints, column: str) -> Ints:
        return codes // self._places[column] % (len(self.values[column]) + 1)

    @cached_property
    def _names(self) -> Names:
        return Names(self.values)

    @cached_property
    def _places(self) -> dict[str, int]:
        bases = [len(values) + 1 for _, values in self.columns]
        return {name: math.prod(bases[:at]) for at, name in enumerate(self.values)}

    @cached_property
    def _lookups(self) -> dict[str, tuple[Values, dict[str | None, int]]]:
        return {
            name: (Values(values), {value: digit for digit, value in enumerate(values, 1)})
            for name, values in self.columns
        }


NO_SEGMENTS = Segments()
