"""What the faults on record show of a limit, whether audits found them or customers did.

An outcome that nobody drew is no sample. But take every part of the log, with each that has no
outcome at its best: the sum of x = fault − γ·counted is then at most the true one, whichever
outcomes came. So is the wealth of a bet against the limit, and Ville's inequality holds as it does
in sequential.py. Parts count by the answers that they got, under the `max` of their own revision.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from demur.arrays import Floats, Ints
from demur.evaluation.losses import UNKNOWN, losses, losses_by_class
from demur.evaluation.sums import DecidedParts
from demur.evaluation.verdicts import LimitRecord
from demur.monitoring.readings import INTERVAL_ALPHA, Breach, Reading, rules_out_breach
from demur.monitoring.sequential import Portfolio, unspent
from demur.rules.problem.limits import Limit
from demur.rules.rule.menu import sum_by

BLOCK = 1000
"""Bets start at the multiples of this place, so parts need only be counted by the block."""

# Each bets that the odds of a fault are 1 + this times the limit's. The last is for a limit of 0.
_STAKES = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 8, 1e12])

# The columns of a tally, in which a part with no outcome is at its best. _FOUND has only the faults
# of the others, and _NEWS those parts with a fault that no audit found. From _FACTORS on, each
# column is the log of what the parts do to the wealth of one bet.
_FAULTS, _COUNTED, _FOUND, _NEWS, _FACTORS = range(5)


class PartsUnderLimit(NamedTuple):
    """Parts that were decided under one limit, and the `piece` (n,) of the log that each is in."""

    limit: Limit
    is_running: bool
    parts: DecidedParts
    piece: Ints

    def tally(self) -> Floats:
        """(n, columns) for each row of parts."""
        limit, parts = self.limit, self.parts
        [by_class] = losses_by_class(limit, parts.answers)
        excesses = by_class.values - limit.max * by_class.counts
        best = parts.answer, np.lexsort((~by_class.counts, excesses))[parts.answer, 0]
        answers, is_seen = parts.answers[parts.answer], parts.truths != UNKNOWN
        [own] = losses(limit, answers, np.where(is_seen, parts.truths, best[1]))
        excess, least = own.values - limit.max * own.counts, excesses[best]
        is_news = ~parts.audited & (excess > least.clip(min=0))
        if self.is_running:  # Its account answers for the parts that were held.
            is_news &= answers.sum(axis=1) == 1

        # Under a limit on cracks, a part that was called a dent is no fault, and is at its best as
        # a crack. To count all dents so would hide a breach. So their audits stand for them: for a
        # chance a, the factor 1 − [audited]·(1 − F)/a has the mean F.
        is_harmless = parts.answers.any(axis=1) & (excesses.max(axis=1) <= 0)
        is_harmless &= ~(excesses * parts.answers).any(axis=1)
        factors, chances = (
            self._factors(excess),
            (parts.chances * is_harmless[parts.answer])[:, None],
        )
        is_sampled = (chances > 0) & (1 - self._factors(least) <= chances / 2)
        weights = parts.audited / np.where(parts.audited, parts.chances, 1)
        factors = np.where(is_sampled, 1 - (1 - factors) * weights[:, None], factors)
        columns = own.values, own.counts, own.values * is_seen, is_news, np.log(factors)
        return np.asarray(np.column_stack(columns) * parts.counts[:, None])

    def _factors(self, excess: Floats) -> Floats:
        """(n,) → (n, stakes)."""
        limit = self.limit
        scale, depth = (1.0, limit.max) if limit.constraint.is_share else (limit.span, 1.0)
        wealth: Floats = 1 + _STAKES * (depth + excess[:, None] / scale)
        return np.asarray(wealth / (1 + _STAKES * depth))


@dataclass(frozen=True)
class PartsOnRecord:
    """The parts under the limits of one name, in the order of the log.

    edges  (pieces + 1,) the place at which each piece starts, and the last one's end. No piece runs
           past a multiple of BLOCK
    """

    edges: Ints
    runs: Sequence[PartsUnderLimit]

    @cached_property
    def _tally(self) -> Floats:
        """(pieces, columns)."""
        tally = np.zeros((len(self.edges) - 1, _FACTORS + len(_STAKES)))
        for run in self.runs:
            tally += sum_by(run.piece, run.tally(), len(tally))
        return tally

    def find_breach(self, limit: float, alpha: float, resume: int = 0) -> Breach | None:
        """A false one has probability α at most. `resume` is an edge, at which the test starts."""
        kept = self.edges[:-1] >= resume
        starts, stops, tally = self.edges[:-1][kept], self.edges[1:][kept], self._tally[kept]
        news = np.flatnonzero(tally[:, _NEWS])
        if not len(news):
            return None
        opens = (starts % BLOCK == 0) | (starts == starts[0])
        shares = unspent(starts) - unspent(starts - starts % BLOCK + BLOCK)
        bets = Portfolio(tally[:, _FACTORS:], shares * opens)
        wealth = bets.log_wealth()[news]
        if wealth.max() < -math.log(alpha):
            return None
        last = news[wealth.argmax()]
        first = bets.likeliest_change(last)
        total = tally[first : last + 1].sum(axis=0)
        rate = self._least_rate(total)
        return Breach(
            limit=limit,
            first=int(starts[first]),
            last=int(stops[last]) - 1,
            rows=round(total[_COUNTED]),
            value=rate if rate is not None and rate > limit else None,
            found=float(total[_FOUND]),
        )

    def read_running(self, limit: Limit, stop: int) -> Reading:
        """A running limit moves the rule, so it is read as a statement is, up to `stop`."""
        record, audits = LimitRecord(), 0
        for run in self.runs:
            is_settled = self.edges[run.piece] < stop
            if is_settled.any():
                record.add(run.limit, parts := run.parts[is_settled])
                audits += int(parts.counts @ (parts.audited & (parts.truths != UNKNOWN)))
        value, high, low = record.judge(1 - INTERVAL_ALPHA / 2).rate
        if high is None or low is None:
            return Reading(limit.max, None, None, (0.0, _top(limit)), 0, is_sound=False)
        is_sound = rules_out_breach(value, high, limit.max, 0.0, _top(limit))
        return Reading(limit.max, value, None, (low, high), audits, is_sound)

    def with_floor(self, reading: Reading, limit: Limit, start: int) -> Reading:
        """No lower than the faults on record, among parts from `start` on under this very limit."""
        terms = limit.constraint.subject, limit.max
        same = [run for run in self.runs if (run.limit.constraint.subject, run.limit.max) == terms]
        own = self if len(same) == len(self.runs) else PartsOnRecord(self.edges, same)
        total = own._tally[self.edges[:-1] >= start - start % BLOCK].sum(axis=0)
        reading, floor = replace(reading, found=float(total[_FOUND])), own._least_rate(total)
        if floor is None or not total[_NEWS]:
            return reading
        low, high = reading.interval
        return replace(
            reading,
            value=None if reading.value is None else max(reading.value, floor),
            interval=(max(low, floor), high if high >= floor else max(_top(limit), floor)),
            is_sound=reading.is_sound and floor <= min(high, reading.limit),
        )

    def _least_rate(self, total: Floats) -> float | None:
        """None if no part counts, or if the parts at their best need not give the least ratio."""
        is_least = all(
            limit.constraint.is_share or limit.counts_every_part for limit, *_ in self.runs
        )
        return float(total[_FAULTS] / total[_COUNTED]) if is_least and total[_COUNTED] else None


def _top(limit: Limit) -> float:
    """No rate is above this."""
    return 1.0 if limit.constraint.is_share else limit.max + limit.span
