"""The chances that parts had of an audit, and an even sample of audits whose chances differ.

An estimate gives each audit the weight 1/chance. A certificate counts its rows, so it needs a
sample in which every part had the same chance. Thinning gives one: an audit with the chance a is
kept with the chance floor/a, by a hash of its id that has nothing to do with its outcome.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

import numpy as np

from demur.arrays import Bools, Floats, Ints

SLIVER = 0.02
"""A stretch at the end of a period, with up to this share of its parts, may be left out."""


@dataclass(frozen=True, eq=False)
class Stretches:
    """A period, cut where the audit share changed.

    edges   (k + 1,) rising: the id or place at which each stretch starts, and the last one's end
    shares  (k,) the chance that a part in each had of an audit
    parts   (k,) how many parts each has
    """

    edges: Ints
    shares: Floats
    parts: Floats

    def at(self, numbers: Ints) -> Floats:
        """(n,) the chances of these parts."""
        return self.shares[np.searchsorted(self.edges[1:-1], numbers, side="right")]

    def since(self, place: int) -> Self:
        """The edges must be places, which have no gaps."""
        edges = np.maximum(self.edges, place)
        kept = np.diff(edges) > 0
        edges = np.append(edges[:-1][kept], edges[-1])
        return type(self)(edges, self.shares[kept], np.diff(edges).astype(np.float64))

    @property
    def is_even(self) -> bool:
        return len(np.unique(self.shares)) <= 1

    @property
    def floor(self) -> float:
        """The lowest share above 0."""
        return float(self.shares[self.shares > 0].min(initial=1.0))

    @property
    def never_drawn(self) -> int:
        return int(self.parts[self.shares == 0].sum())

    def evened(self, *, may_start_late: bool) -> "EvenSample":
        """The span to sample, chosen by the shares alone.

        A stretch with few audits thins all the others, so it may be better left out: a sliver at
        either end, or with `may_start_late` any at the start. The span with the most parts × audits
        is taken.
        """
        drawn = np.flatnonzero(self.shares > 0)
        if not len(drawn):
            return EvenSample(self, range(0), 1.0)
        shares, before = self.shares[drawn], np.append(0, self.parts[drawn].cumsum())
        sliver = SLIVER * before[-1]
        starts = len(drawn) if may_start_late else int((before[:-1] <= sliver).sum())
        spans = []
        for stop in np.flatnonzero(before >= before[-1] - sliver).tolist():
            floors = np.minimum.accumulate(shares[:stop][::-1])[::-1][:starts]
            worth = floors * (before[stop] - before[: len(floors)]) ** 2
            if len(worth):
                start = int(worth.argmax())
                spans.append((worth[start], drawn[start], drawn[stop - 1], floors[start]))
        _, first, last, floor = max(spans)
        return EvenSample(self, range(self.edges[first], self.edges[last + 1]), float(floor))


@dataclass(frozen=True)
class EvenSample:
    """Of the `period`, each part among `ids` that could be audited has the chance `floor`."""

    period: Stretches
    ids: range
    floor: float

    def keeps(self, numbers: Iterable[int], chances: Floats) -> Bools:
        """(n,) which of these audits are in it."""
        kept = [
            number in self.ids and (chance <= self.floor or _uniform(number) * chance < self.floor)
            for number, chance in zip(numbers, chances.tolist(), strict=True)
        ]
        return np.array(kept, bool)

    def describe(self, kept: Bools) -> str:
        """For a sample that has lost some audits."""
        return (
            "The share of audits changed, so they were thinned to an even "
            f"{100 * self.floor:.3g}% of decisions {self.ids.start} to {self.ids.stop - 1}, and "
            f"stand for those alone. That leaves {kept.sum():,} of {len(kept):,}."
        )


def word_never_drawn(parts: int) -> str:
    return (
        f"{parts:,} of the period's parts were decided while `audit` was 0. No audit stands for "
        "them, so no figure that rests on audits covers them."
    )


def _uniform(number: int) -> float:
    return int.from_bytes(sha256(b"thin %d" % number).digest()[:6]) / 2**48
