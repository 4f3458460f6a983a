"""What the faults on record show of a limit, whether audits found them or customers did.

An outcome that nobody drew is no sample. But take every part of the log, with each that has no
outcome at its best: the sum of x = fault − γ·counted is then at most the true one, whichever
outcomes came. So is the wealth of a bet against the limit, and Ville's inequality holds as it does
in sequential.py. Parts count by the answers that they got, under the `max` of their own revision.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.scoring.logspace import log_sum_exp
from demur.monitoring.readings import INTERVAL_ALPHA, Breach, Reading, rules_out_breach
from demur.monitoring.sequential import unspent
from demur.monitoring.statement.limits import LimitRecord
from demur.monitoring.statement.measures import Parts
from demur.rules.running.limit import PartwiseLimit

BLOCK = 1000
"""Bets start at the multiples of this place, so parts need only be counted by the block."""

# Each bets that the odds of a fault are 1 + this times the limit's. The last is for a limit of 0.
_STAKES = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 8, 1e12])


class Kind(NamedTuple):
    """Parts that one limit counts alike, each at its best unless it has an outcome.

    found        its faults, if it has an outcome
    is_news      it has a fault that no audit found
    log_factors  (stakes,) what it does to the wealth of each bet
    """

    limit: PartwiseLimit
    parts: Parts
    faults: float
    counted: float
    found: float
    is_news: bool
    log_factors: Floats

    @classmethod
    def of(cls, limit: PartwiseLimit, parts: Parts, *, is_running: bool) -> Self:
        """A running limit's account answers for the parts that were held, so they are no news."""
        (faults, counted), excess = limit.counts(parts.answer), limit.excess(parts.answer)
        best, known = int(np.lexsort((-counted, excess))[0]), parts.charged_by(limit).truth
        truth = best if known is None else known
        is_news = not parts.audited and excess[truth] > max(excess[best], 0)
        return cls(
            limit,
            parts,
            float(faults[truth]),
            float(counted[truth]),
            0.0 if known is None else float(faults[truth]),
            bool(is_news) and (len(parts.answer) == 1 or not is_running),
            np.log(_factors(limit, parts, best, truth)),
        )


def _factors(limit: PartwiseLimit, parts: Parts, best: int, truth: int) -> Floats:
    """(stakes,) for a part of the class `truth`, where `best` is the one of least excess.

    Under a limit on cracks, a part that was called a dent is no fault, and is at its best as a
    crack. To count all dents so would hide a breach. So their audits stand for them: for a chance
    a, the factor 1 − [audited]·(1 − F)/a has the mean F.
    """
    excess = limit.excess(parts.answer)
    scale, depth = (1.0, limit.limit) if limit.constraint.is_share else (limit.span, 1.0)
    least, factors = (
        (1 + _STAKES * (depth + excess[each] / scale)) / (1 + _STAKES * depth)
        for each in (best, truth)
    )
    if excess.max() > 0 or not parts.answer or excess[list(parts.answer)].any() or not parts.chance:
        return np.asarray(factors)
    sampled = 1 - parts.audited * (1 - factors) / parts.chance
    return np.asarray(np.where(1 - least <= parts.chance / 2, sampled, factors))


@dataclass(frozen=True)
class Counted:
    """One limit's parts, in pieces of the log. No piece runs past a multiple of BLOCK.

    edges               (pieces + 1,) the place at which each starts, and the last one's end
    piece, kind, parts  (n,) so many parts of that piece are of that one of the `kinds`
    """

    edges: Ints
    kinds: Sequence[Kind]
    piece: Ints
    kind: Ints
    parts: Ints

    def sums(self, values: Sequence[float] | Floats | Bools) -> Floats:
        """(kinds,) → (pieces,) the sum over each piece's parts."""
        weights = self.parts * np.array(values, np.float64)[self.kind]
        return np.asarray(np.bincount(self.piece, weights, len(self.edges) - 1), np.float64)

    def between(self, start: int, stop: float = math.inf) -> Self:
        """With no parts but those of the pieces that start from `start` on, and before `stop`."""
        kept = ((self.edges >= start) & (self.edges < stop))[self.piece]
        return replace(self, piece=self.piece[kept], kind=self.kind[kept], parts=self.parts[kept])


def find_breach_on_record(counted: Counted, alpha: float, resume: int = 0) -> Breach | None:
    """A false one has probability α at most. `resume` is an edge, at which the test starts."""
    counted = counted.between(resume)
    kinds, starts = counted.kinds, counted.edges[:-1]
    has_news = counted.sums([each.is_news for each in kinds]) > 0
    if not has_news.any():
        return None
    by_stake = np.array([each.log_factors for each in kinds]).T
    factors = np.stack([counted.sums(each) for each in by_stake], axis=1)
    opens = (starts >= resume) & ((starts % BLOCK == 0) | (starts == max(resume, starts[0])))
    shares = unspent(starts) - unspent(starts - starts % BLOCK + BLOCK)
    gains = factors.cumsum(axis=0)
    openings = np.where(opens, np.log(shares), -np.inf)[:, None] - (gains - factors)
    best = gains + np.logaddexp.accumulate(openings, axis=0)
    wealth = log_sum_exp(best[has_news])[:, 0] - math.log(len(_STAKES))
    if wealth.max() < -math.log(alpha):
        return None
    last = int(np.flatnonzero(has_news)[wealth.argmax()])
    first = int((gains[last] + openings[: last + 1]).max(axis=1).argmax())
    start, stop = int(starts[first]), int(counted.edges[last + 1])
    span = counted.between(start, stop)
    rows = span.sums([each.counted for each in kinds]).sum()
    found = float(span.sums([each.found for each in kinds]).sum())
    rate = _least_rate(span)
    is_over = rate is not None and rate > kinds[span.kind[-1]].limit.limit
    return Breach(start, stop - 1, round(rows), rate if is_over else None, found)


def read_running(counted: Counted, limit: PartwiseLimit, awaited: int | None) -> Reading:
    """A running limit moves the rule, so it is read as a statement is, up to an awaited audit."""
    record, kinds = LimitRecord(), counted.kinds
    settled = counted.between(0, math.inf if awaited is None else awaited)
    totals = np.bincount(settled.kind, settled.parts)
    for index in dict.fromkeys(settled.kind.tolist()):  # In the order of the log.
        kind = kinds[index]
        record.add((kind.limit,), kind.parts._replace(parts=int(totals[index])))
    value, high, low = record.judge(1 - INTERVAL_ALPHA / 2).rate
    if high is None or low is None:
        return Reading(limit.limit, None, None, (0.0, _top(limit)), 0, False, None)
    rows = settled.sums([each.parts.truth is not None and each.parts.audited for each in kinds])
    is_sound = rules_out_breach(value, high, limit.limit, 0.0, _top(limit))
    return Reading(limit.limit, value, None, (low, high), int(rows.sum()), is_sound, None)


def with_floor(reading: Reading, counted: Counted, limit: PartwiseLimit, start: int) -> Reading:
    """No lower than the faults on record, among parts from `start` on under this very limit."""
    terms = limit.account, limit.limit
    same = np.array([(each.limit.account, each.limit.limit) == terms for each in counted.kinds])
    counted = counted.between(start - start % BLOCK)
    counted = replace(counted, parts=counted.parts * same[counted.kind].astype(np.int64))
    found = float(counted.sums([each.found for each in counted.kinds]).sum())
    floor = _least_rate(counted)
    if floor is None or not counted.sums([each.is_news for each in counted.kinds]).any():
        return replace(reading, found=found)
    low, high = reading.interval
    return replace(
        reading,
        found=found,
        value=None if reading.value is None else max(reading.value, floor),
        interval=(max(low, floor), high if high >= floor else max(_top(limit), floor)),
        is_sound=reading.is_sound and floor <= min(high, reading.limit),
    )


def _least_rate(counted: Counted) -> float | None:
    """None if no part is counted, or if the parts at their best need not give the least ratio."""
    kinds = counted.kinds
    total = counted.sums([each.counted for each in kinds]).sum()
    if not total or not all(
        each.limit.constraint.is_share or each.limit.counts_every_part for each in kinds
    ):
        return None
    return float(counted.sums([each.faults for each in kinds]).sum() / total)


def _top(limit: PartwiseLimit) -> float:
    """No rate is above this."""
    return 1.0 if limit.constraint.is_share else limit.limit + limit.span
