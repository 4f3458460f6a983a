"""Finds the parts whose readings repeat far more than those of the model's table did."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from demur.arrays import Floats, Ints
from demur.deciding.holds import Hold
from demur.model.model import Model
from demur.model.repeats import (
    NOTHING,
    NUMBERS,
    PICTURE,
    READING,
    WINDOW,
    Keys,
    bound_repeats,
    count_repeats,
    empty_window,
    keys_of,
    own_numbers,
)
from demur.tables.cells import quote

_FEW_PARTS = 4


class Stuck(NamedTuple):
    """So many `repeats` of a `column`, or if that is None of the whole reading or picture."""

    name: str
    column: str | None
    repeats: int

    @property
    def finding(self) -> str:
        what = f"value of {quote(self.column)}" if self.column else self.name
        return f"{self.repeats} of the last {WINDOW} parts had exactly the same {what}"

    @property
    def hold(self) -> Hold:
        remedy = (
            "If it is a setting, name it in the policy's `may_repeat`."
            if self.column
            else "If you are trying one request many times, vary it."
        )
        source = "camera" if self.name == "picture" else "gauge"
        return Hold("stuck", f"{self.finding}, so the {source} may be stuck. {remedy}")


class GaugeWatch:
    """Remembers the last parts of one model."""

    def __init__(self, model: Model) -> None:
        self.model, self._numbers = model, own_numbers(model.schema)
        self._columns = [model.schema.names[place] for place in self._numbers]
        self._window = empty_window(NUMBERS + len(self._numbers))

    def keys(self, x: Floats) -> Keys:
        return keys_of(x, self._numbers, self.model.schema.from_picture)

    def find(self, keys: Keys, may_repeat: Collection[str]) -> dict[int, Stuck]:
        """By their place, the stuck ones among parts that would follow those remembered."""
        if may_repeat:
            is_free = np.isin(self._columns, list(may_repeat))
            keys = np.where(np.append([is_free.all(), False], is_free)[:, None], NOTHING, keys)
        counts = self._count(keys)
        places, parts = self.model.repeats.exceeded(keys, counts)
        parts, firsts = np.unique(parts, return_index=True) if len(parts) else (parts, parts)
        return {
            part: self._stuck(place, int(counts[place, part]))
            for part, place in zip(parts.tolist(), places[firsts].tolist(), strict=True)
        }

    def remember(self, keys: Keys) -> None:
        kept = self._window[:, keys.shape[1] :], keys[:, 1 - WINDOW :]
        self._window = np.concatenate(kept, axis=1)

    def _count(self, keys: Keys) -> Ints:
        """(c, n) the repeats, with 0 for a key that cannot be past its limit.

        Counting is slow. So a batch first gets a bound, which clears most keys.
        """
        if keys.shape[1] <= _FEW_PARTS:
            return count_repeats(self._window, keys)
        limits, counts = self.model.repeats.limits, np.zeros(keys.shape, np.int64)
        most = bound_repeats(self._window, keys).max(axis=1)
        if len(suspects := np.flatnonzero(most > limits)):
            counts[suspects] = count_repeats(self._window[suspects], keys[suspects])
        return counts

    def _stuck(self, place: int, repeats: int) -> Stuck:
        if place in (READING, PICTURE):
            return Stuck("reading" if place == READING else "picture", None, repeats)
        column = self._columns[place - NUMBERS]
        return Stuck(column, column, repeats)
