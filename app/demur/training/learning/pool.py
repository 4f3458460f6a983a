"""All the labelled rows that a new model may learn from, in order of age."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.bundle.kept_rows import (
    CARRIED,
    CLASS_ROWS,
    FIRST_TABLE,
    NEW_CLASS_ROWS,
    CarriedRows,
    FirstTable,
)
from demur.model.files import dump_fields, load_fields
from demur.model.model import Model
from demur.training.learning.line_data import LineData

FEWEST_TRAIN_ROWS = 5  # Of a class, before any of its rows is held out.


@dataclass(frozen=True)
class Pool:
    """The line's rows from the newest back, and then the first table's, whose decision is 0."""

    classes: tuple[str, ...]
    decisions: Ints
    x: Floats
    labels: Ints
    withheld: Bools
    chance: Floats
    held_out: Bools
    segment: Ints

    @property
    def from_line(self) -> Bools:
        return np.asarray(self.decisions > 0)

    def rows(self, chosen: Ints | Bools) -> tuple[Floats, Ints]:
        return self.x[chosen], self.labels[chosen]

    def carried_file(self) -> dict[str, bytes]:
        in_table = np.bincount(self.labels[~self.from_line], minlength=len(self.classes))
        kept = self.from_line & (in_table[self.labels] < CLASS_ROWS)
        kept &= class_ranks(self.labels) < CLASS_ROWS
        carried = CarriedRows(self.decisions[kept], *self.rows(kept))
        return {CARRIED: dump_fields(carried)} if kept.any() else {}


def gather_pool(parent: Model, data: LineData, *, adds_classes: bool) -> Pool:
    """Rows of a class that is still too rare to learn are left out."""
    parts, width = data.inspected, len(parent.schema.features)
    no_rows = np.empty((0, width)), np.empty(0, np.int64)
    first = FirstTable(*no_rows, np.empty(0, bool))
    carried = CarriedRows(np.empty(0, np.int64), *no_rows)
    if FIRST_TABLE in parent.files:
        first = load_fields(FirstTable, parent.files[FIRST_TABLE])
    if CARRIED in parent.files:
        carried = load_fields(CarriedRows, parent.files[CARRIED])

    older = np.flatnonzero(~np.isin(carried.decisions, parts.id))
    truths = [
        *data.truths,
        *(
            data.carried.get(int(carried.decisions[row]), parent.classes[carried.labels[row]]) or ""
            for row in older
        ),
        *(parent.classes[label] for label in first.labels),
    ]
    has_rows = FIRST_TABLE in parent.files
    classes = _classes(parent.classes, truths, adds_classes) if has_rows else parent.classes
    index = {name: label for label, name in enumerate(classes)}
    labels = np.array([index.get(truth, -1) for truth in truths], np.int64)
    in_table = np.zeros_like(first.labels) if first.segment is None else first.segment
    columns: tuple[Any, ...] = (
        np.concatenate([parts.id, carried.decisions[older], np.zeros_like(first.labels)]),
        np.concatenate([parts.x, carried.x[older], first.x]),
        labels,
        np.concatenate([parts.withheld, np.zeros(len(older) + len(first.labels), bool)]),
        np.concatenate([parts.chance, np.ones(len(older) + len(first.labels))]),
        np.concatenate([parts.held_out, np.zeros(len(older), bool), first.tunes]),
        np.concatenate([parts.segment, np.zeros_like(older), in_table]),
    )
    pool = Pool(classes, *(each[labels >= 0] for each in columns))
    if has_rows:
        trains = np.bincount(pool.labels, ~pool.held_out)
        pool.held_out[trains[pool.labels] < FEWEST_TRAIN_ROWS] = False
    return pool


def class_ranks(labels: Ints) -> Ints:
    """(n,) how many earlier rows have the same class."""
    order = labels.argsort(kind="stable")
    ranks = np.empty_like(labels)
    ranks[order] = np.arange(len(labels)) - labels[order].searchsorted(labels[order])
    return ranks


def _classes(known: Sequence[str], truths: Sequence[str], adds: bool) -> tuple[str, ...]:
    """A learned class goes again only if every one of its outcomes has been corrected."""
    counts = Counter(filter(None, truths))
    new = [name for name in counts if name not in known and counts[name] >= NEW_CLASS_ROWS]
    return (*(name for name in known if counts[name]), *(sorted(new) if adds else ()))
