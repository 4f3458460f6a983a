"""Finds the parts whose readings repeat far more than those of the model's table did."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from demur.arrays import Floats
from demur.deciding.holds import Hold
from demur.model.bundle.array_files import load_fields
from demur.model.model import Model
from demur.model.repeats import (
    NOTHING,
    NUMBERS,
    PICTURE,
    READING,
    REPEATS,
    WINDOW,
    Keys,
    Repeats,
    count_repeats,
    empty_window,
    keys_of,
    own_numbers,
)
from demur.tables.cells import quote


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
        keys, tune = NUMBERS + len(self._numbers), model.evidence.tune
        self._window = empty_window(keys)
        if REPEATS in model.files:
            self._repeats = load_fields(Repeats, model.files[REPEATS])
        else:
            posterior = next(iter(tune.scores.posteriors.values()))
            self._repeats = Repeats.of_scores(posterior, tune.labels, keys)

    def keys(self, x: Floats) -> Keys:
        return keys_of(x, self._numbers, self.model.schema.from_picture)

    def find(self, keys: Keys, may_repeat: Collection[str]) -> dict[int, Stuck]:
        """By their place, the stuck ones among parts that would follow those remembered."""
        if may_repeat:
            is_free = np.isin(self._columns, list(may_repeat))
            keys = np.where(np.append([is_free.all(), False], is_free)[:, None], NOTHING, keys)
        counts = count_repeats(self._window, keys)
        places, parts = self._repeats.exceeded(keys, counts)
        parts, firsts = np.unique(parts, return_index=True) if len(parts) else (parts, parts)
        return {
            part: self._stuck(place, int(counts[place, part]))
            for part, place in zip(parts.tolist(), places[firsts].tolist(), strict=True)
        }

    def remember(self, keys: Keys) -> None:
        kept = self._window[:, keys.shape[1] :], keys[:, 1 - WINDOW :]
        self._window = np.concatenate(kept, axis=1)

    def _stuck(self, place: int, repeats: int) -> Stuck:
        if place in (READING, PICTURE):
            return Stuck("reading" if place == READING else "picture", None, repeats)
        column = self._columns[place - NUMBERS]
        return Stuck(column, column, repeats)
