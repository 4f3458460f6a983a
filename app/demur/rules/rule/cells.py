"""The cells of a rule: each combination of segments that has weights of its own."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.scoring.scores import Scores
from demur.rules.rule.menu import Choice, Menu
from demur.rules.rule.stored import stored_by
from demur.tables.schema.segments import Segments

_WEIGHTS_AT_ONCE = 2_000_000
# A list of pairs, since a database may reorder the keys of an object.
_AS_PAIRS = stored_by(lambda pairs: Segments.of(dict(pairs)), lambda segments: segments.columns)


@dataclass(frozen=True)
class Cells:
    """There are S of them, over the `used` columns of a model's `segments`.

    A rule with cells has weights (F, S, N), and its tallies have that shape too.

    barred  the cells whose rows are rejected, since no limit was checked for them
    """

    segments: Annotated[Segments, _AS_PAIRS]
    used: tuple[str, ...]
    barred: tuple[int, ...] = ()

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.segments.values[name]) + 1 for name in self.used)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def digits(self) -> dict[str, Ints]:
        """Each cell's digit (S,), by column."""
        return dict(zip(self.used, np.indices(self.shape).reshape(len(self.used), -1), strict=True))

    @cached_property
    def is_barred(self) -> Bools:
        return np.isin(np.arange(self.count), self.barred)

    def of(self, scores: Scores) -> Ints:
        """Each row's cell (n,). Rows that come with no segment are of an unknown one."""
        if scores.segment is None:
            return np.zeros(len(next(iter(scores.posteriors.values()))), np.int64)
        return self.of_codes(scores.segment)

    def of_codes(self, codes: Ints) -> Ints:
        digits = [self.segments.digits(codes, name) for name in self.used]
        return np.asarray(np.ravel_multi_index(digits, self.shape))


def choose_by_cell(
    menu: Menu,
    weights: Floats,
    posterior: Floats,
    barred: Bools,
    cells: Ints,
    unlikely: Bools | None = None,
) -> Choice:
    """`Menu.choose`, with each row under the weights (F, S, N) of its cell."""
    size = max(1, _WEIGHTS_AT_ONCE // weights[:, 0].size)
    starts = range(0, max(len(cells), 1), size)
    chunks = [
        menu.choose(
            weights.take(cells[rows], axis=1),
            posterior[rows],
            barred[rows],
            None if unlikely is None else unlikely[rows],
        )
        for rows in (slice(start, start + size) for start in starts)
    ]
    return Choice(
        np.concatenate([each.option for each in chunks]),
        np.concatenate([each.rows + start for each, start in zip(chunks, starts, strict=True)]),
        np.concatenate([each.members for each in chunks]),
    )
