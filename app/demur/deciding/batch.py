"""Rows to decide, held in columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from demur.arrays import Floats
from demur.tables.schema.context import Context
from demur.tables.schema.features import EncodedRow, Schema, as_array

Contexts = Sequence[Context | None]


@dataclass(frozen=True)
class Batch:
    """n rows, encoded for one model.

    x         (n, d) the features
    warnings  for each row, what was odd about its values
    context   for each row, its context or None
    carried   other columns that are no features, such as `ref`. They come first in each decision
    """

    x: Floats
    warnings: Sequence[list[str]]
    context: Contexts
    carried: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.x)

    @classmethod
    def of(
        cls,
        schema: Schema,
        rows: Sequence[EncodedRow],
        context: Contexts | None = None,
        **carried: Sequence[Any],
    ) -> Self:
        """From what `schema.encode` gave for each row."""
        x = as_array((values for values, _ in rows), len(schema.features))
        return cls(x, [row[1] for row in rows], context or [None] * len(rows), carried)

    @classmethod
    def encode(
        cls,
        schema: Schema,
        rows: Iterable[Any],
        context: Contexts | None = None,
        **carried: Sequence[Any],
    ) -> Self:
        """From each row's values, by name or in the model's order."""
        return cls.of(schema, list(map(schema.encode, rows)), context, **carried)
