"""Bounds on a sum over parts, of which only the inspected parts' terms are known.

A part's term is k + u, where k follows from its answer. For each stake λ, the product of the
factors F in `rules/running/charges.py` is exp(λ·(S − C)), where S is the true sum and C is Σ k plus
the audits' charges. Each product is a supermartingale, and so is a weighted mean of them. By
Ville's inequality, with probability 1 − δ and wherever the period ends,

    Σ_λ weight(λ) · exp(λ·(S − C(λ)))  <  1/δ

The left side rises with S, which gives the upper bound. The lower one is the upper bound on −S.

A part that was not drawn may have an outcome too, such as a customer's return. It is no sample, so
it is never charged. But its term is known, which narrows the range that S can have at all.
"""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from demur.arrays import Floats
from demur.rules.running.charges import charge
from demur.tables.exports.chances import SLIVER

# Stakes, as multiples of the highest that the period's first audit share permits. That one suits a
# period with no find, and the next 16 suit up to a million finds. The rest are for a later share.
_STEPS = np.arange(-16, 37)
_MULTIPLES = 0.999 * 2.0 ** (-_STEPS / 2)
_LOG_WEIGHTS = np.log(
    np.select([_STEPS == 0, (_STEPS > 0) & (_STEPS <= 16)], [0.2, 0.6 / 16], 0.2 / 36)
)
_LARGEST_EXPONENT = 100.0
_NEWTON_STEPS = 8
_ROUNDING = 1e-9


class Term(NamedTuple):
    """What an answer adds to a sum: between `least` and `most`, and `usual` if it is right.

    Any `usual` in that range gives valid bounds. A good one gives tight ones.
    """

    least: float
    usual: float
    most: float

    def times(self, factor: float) -> "Term":
        least, most = sorted((factor * self.least, factor * self.most))
        return Term(least, factor * self.usual, most)


class Draw(NamedTuple):
    """`chance` is the part's chance of an audit. `value` is None unless it has an outcome."""

    chance: float
    audited: bool
    value: float | None


class AuditedSum:
    """Parts that are alike are held as one count, so its size does not grow with the period."""

    def __init__(self) -> None:
        self._certain = 0.0
        self._parts: Counter[tuple[Term, Draw]] = Counter()
        self._highest_stake: float | None = None

    def add(self, term: Term, draw: Draw, parts: int, span: float = 1.0) -> None:
        """Add parts in the order of their revisions. No term's range is wider than `span`.

        The stakes are fixed by the first part that is left to chance, and so before any draw.
        """
        if term.least == term.most:
            self._certain += parts * term.most
            return
        self._parts[term, draw] += parts
        if self._highest_stake is None and 0 < draw.chance < 1:
            self._highest_stake = -math.log1p(-draw.chance) / span

    @property
    def follows_from_answers(self) -> bool:
        """Whether no part's term depends on its true class."""
        return not self._parts

    def estimate(self) -> float | None:
        """Each answered audit stands for 1/chance parts.

        None if one is needed and none came, or if more than a sliver had no chance and no outcome.
        """
        usual, surprise, answered, parts, unseen = self._certain, 0.0, 0.0, 0, 0
        for (term, draw), count in self._parts.items():
            usual, parts = usual + count * term.usual, parts + count
            unseen += count * (not draw.chance and draw.value is None)
            if draw.audited and draw.value is not None:
                surprise += count * (draw.value - term.usual) / draw.chance
                answered += count / draw.chance
        if not parts:
            return usual
        return (
            usual + surprise * parts / answered if answered and unseen <= SLIVER * parts else None
        )

    def extremes(self) -> tuple[float, float]:
        """The sum if every part that nobody saw was at its least, and at its most."""
        least = most = self._certain
        for (term, draw), count in self._parts.items():
            least += count * (term.least if draw.value is None else draw.value)
            most += count * (term.most if draw.value is None else draw.value)
        return least, most

    def bounds(self, risk: float) -> tuple[float, float]:
        """A lower and an upper bound, each of which is wrong with probability `risk` at most."""
        least, most = self.extremes()
        if self._highest_stake is None:
            return least, most
        stakes = self._highest_stake * _MULTIPLES
        lower = self._certain - _invert(stakes, self._charged(stakes, -1), risk)
        upper = self._certain + _invert(stakes, self._charged(stakes, 1), risk)
        # A bound that the outcomes refute was unlucky, and says nothing of the unseen parts.
        slack = _ROUNDING * max(abs(least), abs(most))
        lower = least if lower > most + slack else min(max(lower, least), most)
        return lower, most if upper < least - slack else min(max(upper, least), most)

    def _charged(self, stakes: Floats, sign: int) -> Floats:
        """C (stakes,), for the sum of the uncertain terms times `sign`."""
        by_chance: dict[float, list[tuple[float, ...]]] = defaultdict(list)
        for (term, draw), count in self._parts.items():
            term = term.times(sign)
            found = term.most if draw.value is None else sign * draw.value
            is_charged = draw.audited or not draw.chance
            by_chance[draw.chance].append((*term, found if is_charged else term.usual, count))
        totals = [_charged(stakes, chance, np.array(rows)) for chance, rows in by_chance.items()]
        return np.asarray(np.sum(totals, axis=0))


def _charged(stakes: Floats, chance: float, rows: Floats) -> Floats:
    """C (stakes,) for parts with one chance of an audit.

    Where a stake is too high for that chance, F could be negative. Such a part counts at its worst
    instead, audited or not. That is settled before its draw, and its factor is then at most 1.
    """
    least, usual, most, found, counts = rows.T
    if chance in (0, 1):
        return np.full(len(stakes), found @ counts)
    stake = stakes[:, None]
    bets = stake * (most - usual) < -math.log1p(-chance) * (1 - 1e-9)
    bets &= stake * (usual - least) < _LARGEST_EXPONENT
    charged = usual + charge(np.where(bets, found - usual, 0.0), chance, stake)
    return np.asarray(np.where(bets, charged, most) @ counts)


def _invert(stakes: Floats, charged: Floats, risk: float) -> float:
    """The S at which the mixture reaches 1/δ.

    Its log is convex in S, so Newton's method comes down to the root and never passes it.
    """
    level = -math.log(risk)
    total = float((charged + (level - _LOG_WEIGHTS) / stakes).min())
    for _ in range(_NEWTON_STEPS):
        shares = np.exp(_LOG_WEIGHTS + stakes * (total - charged) - level)
        total -= math.log(shares.sum()) * float(shares.sum() / (shares @ stakes))
    return total
