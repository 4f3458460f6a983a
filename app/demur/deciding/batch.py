"""Rows to decide, held in columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from demur.arrays import Floats
from demur.tables.schema import EncodedRow, Schema


@dataclass(frozen=True)
class Batch:
    """n rows, encoded for one model.

    x         (n, d) the features
    warnings  for each row, what was odd about its values
    context   columns that travel with the rows and are no features, such as `ref`. They come
              first in each decision
    """

    x: Floats
    warnings: Sequence[list[str]]
    context: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.x)

    @classmethod
    def of(cls, schema: Schema, rows: Sequence[EncodedRow], **context: Sequence[Any]) -> Self:
        """From what `schema.encode` gave for each row."""
        x = np.array([values for values, _ in rows], np.float64)
        return cls(x.reshape(len(rows), len(schema.features)), [row[1] for row in rows], context)

    @classmethod
    def encode(cls, schema: Schema, rows: Iterable[Any], **context: Sequence[Any]) -> Self:
        """From each row's values, by name or in the model's order."""
        return cls.of(schema, list(map(schema.encode, rows)), **context)
