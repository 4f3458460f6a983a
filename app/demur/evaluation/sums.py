"""Bounds on a sum over parts, of which only the inspected parts' terms are known.

A part's term is k + u, where k follows from its answer. For each stake λ, the product of the
factors F in `rules/running/charges.py` is exp(λ·(S − C)), where S is the true sum and C is Σ k plus
the audits' charges. Each product is a supermartingale, and so is a weighted mean of them. By
Ville's inequality, with probability 1 − δ and wherever the period ends,

    Σ_λ weight(λ) · exp(λ·(S − C(λ)))  <  1/δ

The left side rises with S, which gives the upper bound. The lower one is the upper bound on −S.
Each part is charged by its own chance of an audit, which may depend on anything but its draw.

A part that was not drawn may have an outcome too, such as a customer's return. It is no sample, so
it is never charged. But its term is known, which narrows the range that S can have at all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.evaluation.losses import NEW_CLASS, UNKNOWN
from demur.rules.running.charges import charge
from demur.tables.exports.chances import SLIVER

# Rising stakes, as multiples of the highest that the first part's chance permits. That one suits a
# period with no find, and the 16 below it up to a million finds. The rest are for other chances.
_STEPS = np.arange(36, -17, -1)
_MULTIPLES = 0.999 * 2.0 ** (-_STEPS / 2)
_LOG_WEIGHTS = np.log(
    np.select([_STEPS == 0, (_STEPS > 0) & (_STEPS <= 16)], [0.2, 0.6 / 16], 0.2 / 36)
)
_LARGEST_EXPONENT = 100.0
_NEWTON_STEPS = 8
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class DecidedParts:
    """n rows of parts, drawn for audit or not, in the order of the log.

    answers  (A, N) the classes in each of the different answers, with none for a reject
    answer   (n,) a row of `answers`
    truths   (n,) as `losses` takes them. Any part may have an outcome
    chances  (n,) of being drawn for audit
    counts   (n,) how many parts each row stands for
    """

    answers: Bools
    answer: Ints
    truths: Ints
    chances: Floats
    audited: Bools
    counts: Ints

    @staticmethod
    def join(pieces: Sequence["DecidedParts"]) -> "DecidedParts":
        """One after another. All are on the same classes."""
        listed = np.concatenate([each.answers for each in pieces])
        answers, places = np.unique(listed, axis=0, return_inverse=True)
        by_piece = np.split(places, np.cumsum([len(each.answers) for each in pieces]))[:-1]
        columns = [
            (own[each.answer], each.truths, each.chances, each.audited, each.counts)
            for each, own in zip(pieces, by_piece, strict=True)
        ]
        return DecidedParts(answers, *map(np.concatenate, zip(*columns, strict=True)))

    def __getitem__(self, rows: Bools | Ints) -> "DecidedParts":
        """With only the answers that those rows have."""
        used, answer = np.unique(self.answer[rows], return_inverse=True)
        columns = self.truths[rows], self.chances[rows], self.audited[rows], self.counts[rows]
        return DecidedParts(self.answers[used], answer, *columns)

    @cached_property
    def by_answer(self) -> Floats:
        """(A,) how many parts got each."""
        return np.asarray(np.bincount(self.answer, self.counts, len(self.answers)), np.float64)


class Amount(NamedTuple):
    """An estimate, with a bound from above and one from below. None is not known."""

    estimate: float | None = None
    bound: float | None = None
    lower: float | None = None


class _Terms(NamedTuple):
    """(n,) what parts add to a sum: from `least` to `most`, and `usual` if the answer is right.

    Any `usual` in that range gives valid bounds. A good one gives tight ones.
    `found` is NaN for a part with no outcome.
    """

    least: Floats
    usual: Floats
    most: Floats
    found: Floats

    def __neg__(self) -> "_Terms":
        return _Terms(-self.most, -self.usual, -self.least, -self.found)

    @property
    def worst(self) -> Floats:
        return np.where(np.isnan(self.found), self.most, self.found)


class AuditedSum:
    """It holds a few running totals, so its size does not grow with the period.

    `least` and `most` are the sum if every part that nobody saw was at its least, or at its most.
    """

    def __init__(self) -> None:
        self.least = self.most = 0.0
        self._certain = self._usual = self._surprise = 0.0
        self._uncertain_parts = self._represented_parts = self._unseen_parts = 0.0
        self._stakes: Floats | None = None
        self._charged = np.zeros((2, len(_MULTIPLES)))  # C at each stake, for −S and for S.

    @property
    def follows_from_answers(self) -> bool:
        """Whether no part's term depends on its true class."""
        return not self._uncertain_parts

    def add(self, values: Floats, parts: DecidedParts, span: float = 1.0) -> None:
        """`values` (A, N + 1) are the terms by answer and true class, with a new class last.

        No term's range is wider than `span`. The stakes are fixed by the first part that is left to
        chance, and so before any draw: add parts in the order of the log.
        """
        least, most = values.min(axis=1), values.max(axis=1)
        is_certain = least == most
        certain = float(parts.by_answer @ (most * is_certain))
        self._certain += certain
        self.least, self.most = self.least + certain, self.most + certain
        if is_certain.all():
            return
        rows = np.flatnonzero(~is_certain[parts.answer])
        answer, truths, counts = parts.answer[rows], parts.truths[rows], parts.counts[rows]
        chances, audited = parts.chances[rows], parts.audited[rows]
        is_seen = truths != UNKNOWN
        found = np.where(is_seen, values[answer, np.where(truths == NEW_CLASS, -1, truths)], np.nan)
        terms = _Terms(least[answer], _usual(values, parts.answers)[answer], most[answer], found)
        self.least -= float(counts @ (-terms).worst)
        self.most += float(counts @ terms.worst)

        answered = audited & is_seen
        weights = counts[answered] / chances[answered]
        self._usual += float(counts @ terms.usual)
        self._surprise += float(weights @ (found - terms.usual)[answered])
        self._uncertain_parts += float(counts.sum())
        self._represented_parts += float(weights.sum())
        self._unseen_parts += float(counts @ ((chances == 0) & ~is_seen))

        is_drawn = (chances > 0) & (chances < 1)
        if self._stakes is None and is_drawn.any():
            self._stakes = -math.log1p(-chances[is_drawn.argmax()]) / span * _MULTIPLES
        for side, signed in enumerate((-terms, terms)):
            self._charged[side] += counts @ np.where(is_drawn, signed.usual, signed.worst)
            if self._stakes is not None:
                self._charged[side] += _charges(self._stakes, signed, chances, audited, counts)

    def bounds(self, risk: float) -> tuple[float, float]:
        """A lower and an upper bound, each of which is wrong with probability `risk` at most."""
        least, most = self.least, self.most
        if self._stakes is None:
            return least, most
        lower = self._certain - _invert(self._stakes, self._charged[0], risk)
        upper = self._certain + _invert(self._stakes, self._charged[1], risk)
        # A bound that the outcomes refute was unlucky, and says nothing of the unseen parts.
        slack = _ROUNDING * max(abs(least), abs(most))
        lower = least if lower > most + slack else min(max(lower, least), most)
        return lower, most if upper < least - slack else min(max(upper, least), most)

    def amount(self, risk: float) -> Amount:
        """In the estimate, each answered audit stands for 1/chance parts.

        There is none if it takes audits and none came, or if more than a sliver of the parts had
        no chance and no outcome.
        """
        (lower, upper), parts = self.bounds(risk), self._uncertain_parts
        if self.follows_from_answers:
            return Amount(self._certain, upper, lower)
        if not self._represented_parts or self._unseen_parts > SLIVER * parts:
            return Amount(None, upper, lower)
        estimate = self._certain + self._usual + self._surprise * parts / self._represented_parts
        return Amount(min(max(estimate, lower), upper), upper, lower)


def _usual(values: Floats, answers: Bools) -> Floats:
    """(A,) of the terms that each answer can have if it is right, the nearest to 0."""
    is_right = answers | ~answers.any(axis=1, keepdims=True)
    nearest = np.where(is_right, np.abs(values[:, :-1]), np.inf).argmin(axis=1)
    return np.asarray(values[np.arange(len(values)), nearest])


def _charges(
    stakes: Floats, terms: _Terms, chances: Floats, audited: Bools, counts: Ints
) -> Floats:
    """(stakes,) what the parts that were left to chance add to C, beyond their usual terms.

    Where a stake is too high for a part's chance, F could be negative. The part counts at its worst
    instead, audited or not. That is settled before its draw, and its factor is then at most 1.
    """
    rise, fall, excess = (
        terms.most - terms.usual,
        terms.usual - terms.least,
        terms.worst - terms.usual,
    )
    is_drawn = (chances > 0) & (chances < 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        highest = np.fmin(-np.log1p(-chances) * (1 - _ROUNDING) / rise, _LARGEST_EXPONENT / fall)
    # The first stake that is too high for each part. All later ones are too.
    first = np.searchsorted(stakes, highest)
    at_worst = np.bincount(first, counts * rise * is_drawn, len(stakes) + 1)[:-1].cumsum()
    finds = np.flatnonzero(is_drawn & audited & (excess != 0))
    bets = np.arange(len(stakes)) < first[finds, None]
    charged = charge(bets * excess[finds, None], chances[finds, None], stakes)
    return np.asarray(at_worst + counts[finds] @ charged)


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
