"""The values that a fit declared to mean missing, such as -9999 or ND."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from demur.arrays import Bools
from demur.tables.cells import fold, parse_number

if TYPE_CHECKING:  # Loading a bundle imports no pandas.
    import pandas as pd

_LARGEST_SINGLE = float(np.finfo(np.float32).max)
_SMALLEST_SINGLE = float(np.finfo(np.float32).tiny)


@dataclass(frozen=True)
class MissingValues:
    """Text matches in any letter case. A number matches in any spelling, and as FP32 holds it."""

    values: tuple[str, ...] = ()

    @cached_property
    def numbers(self) -> frozenset[float]:
        numbers: set[float] = set()
        for value in self.values:
            with suppress(ValueError):
                numbers |= _precisions(float(value.replace("\N{MINUS SIGN}", "-")))
        return frozenset(numbers)

    @cached_property
    def _texts(self) -> frozenset[str]:
        return frozenset(map(fold, self.values))

    def __contains__(self, cell: object) -> bool:
        if isinstance(cell, str):
            return parse_number(cell) in self.numbers or fold(cell) in self._texts
        if isinstance(cell, bool):
            return fold(str(cell)) in self._texts
        return isinstance(cell, Real) and cell in self.numbers

    def find(self, column: "pd.Series") -> Bools:
        """(n,) the cells that hold one of the values."""
        if not self.values:
            return np.zeros(len(column), bool)
        codes, cells = column.factorize()
        found: Bools = np.array([*(cell in self for cell in cells.tolist()), False])[codes]
        return found

    def blank(self, table: "pd.DataFrame", keep: str | None = None) -> "pd.DataFrame":
        """The table with these values emptied, in every column but `keep`."""
        table = table.copy(deep=False)
        for name, column in table.items():
            if name != keep and (found := self.find(column)).any():
                is_categorical = column.dtype.name == "category"
                table[name] = (column if is_categorical else column.astype(object)).mask(found)
        return table


def _precisions(number: float) -> set[float]:
    """A number, its nearest FP32 value, and that value as programs print it."""
    if math.isnan(number):
        return set()
    if not _SMALLEST_SINGLE <= abs(number) <= _LARGEST_SINGLE * (1 + 1e-8):
        return {number}
    single = np.float32(number)
    return {number, float(single), float(str(single)), float(f"{float(single):.9g}")}


NONE_DECLARED = MissingValues()
