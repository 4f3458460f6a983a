"""Readings: a rate's estimate, its confidence sequence, and a test against its limit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from demur.arrays import Ints
from demur.monitoring import sequential
from demur.monitoring.sequential import Stream

INTERVAL_ALPHA = 0.05
RECENT_ROWS = 200
_WIDEST_SLACK = 0.1  # Of a rate's whole range.


@dataclass(frozen=True)
class Summand:
    """One of the means that a rate sums: `bottom` + `span` × the mean of `stream`."""

    stream: Stream
    bottom: float = 0.0
    span: float = 1.0

    def at(self, mean: float) -> float:
        return self.bottom + self.span * mean


@dataclass(frozen=True)
class Breach:
    """Evidence that a rate is over its `limit`: it was `value` on the rows from `first` to `last`.

    Both are places in the log. The span is chosen for its high rate, so `value` is biased upward.
    If the evidence is so many faults `found` on record, `value` is the least that the rate can be.
    """

    limit: float
    first: int
    last: int
    rows: int
    value: float | None
    found: float | None = None


@dataclass(frozen=True)
class Reading:
    """One rate, as measured on the line. `value` and `recent` are None if there are no rows.

    recent    the rate on the latest rows alone, with no guarantee
    rows      how many rows `value` is measured on
    is_sound  the rate is within its limit, and the interval rules out a gross breach
    found     the faults on record
    """

    limit: float
    value: float | None
    recent: float | None
    interval: tuple[float, float]
    rows: int
    is_sound: bool
    found: float | None = None


def rules_out_breach(
    value: float | None, high: float, limit: float, bottom: float, top: float
) -> bool:
    """Whether a rate between `bottom` and `top`, with this estimate and upper bound, is sound."""
    # A rule runs close to its limit, so the interval may never fall wholly under it.
    slack = max(0, min(limit - bottom, _WIDEST_SLACK * (top - bottom), (top - limit) / 2))
    return value is not None and value <= limit and high <= limit + slack


@dataclass(frozen=True)
class RateTest:
    """A rate on some rows, held against its limit. A false breach has probability α at most.

    resume  the place at which the test starts, after an alarm was acknowledged
    ahead   if the rows stop at an awaited audit, the latest audits, answered or not. Each awaited
            one counts as no fault, which can raise an alarm at no cost in α, but cannot show that
            the limit is kept
    """

    summands: Sequence[Summand]
    limit: float
    alpha: float
    resume: int = 0
    ahead: Sequence[Summand] = ()

    @cached_property
    def breach(self) -> Breach | None:
        for summands in filter(None, (self.summands, self.ahead)):
            if breach := find_breach(_since(summands, self.resume), self.limit, self.alpha):
                return breach
        return None

    def read(self) -> Reading:
        value, interval = _mean(self.summands), _interval(self.summands)
        is_sound = self._rules_out_breach(value, interval)
        if self.resume:  # After an alarm, the rows since then must show recovery by themselves.
            fresh = _since(self.summands, self.resume)
            is_sound = is_sound and self._rules_out_breach(_mean(fresh), _interval(fresh))
        if self.ahead and (latest := _mean(_since(self.ahead, self.resume))) is not None:
            is_sound = is_sound and latest <= self.limit
        return Reading(
            limit=self.limit,
            value=value,
            recent=_mean(self.ahead or self.summands, RECENT_ROWS),
            interval=interval,
            rows=len(_places(self.summands)),
            is_sound=is_sound,
        )

    def contradiction(self) -> Breach | None:
        """A breach, with the rate from its start to the last row if that is still over the limit.

        An acknowledgement does not undo it. Only sound rows from `resume` on do.
        """
        breach = find_breach(self.summands, self.limit, self.alpha)
        if breach is None:
            return None
        if self.resume > breach.first:
            since = RateTest(_since(self.summands, self.resume), self.limit, self.alpha)
            if not since.breach and since.read().is_sound:
                return None
        whole = _breach(_since(self.summands, breach.first), self.limit)
        return whole if whole and whole.value is not None and whole.value > self.limit else breach

    def _rules_out_breach(self, value: float | None, interval: tuple[float, float]) -> bool:
        bottom, top = (_sum(self.summands, [end] * len(self.summands)) for end in (0, 1))
        return rules_out_breach(value, interval[1], self.limit, bottom, top)


def find_breach(summands: Sequence[Summand], limit: float, alpha: float) -> Breach | None:
    """Whether a reading after any one of the rows would have shown the limit broken."""
    if len(summands) > 1:
        # The summands have different denominators, so each is bounded on its share of α.
        means = [
            sequential.highest_refuted(summand.stream, alpha / len(summands))
            for summand in summands
        ]
        return _breach(summands, limit) if _sum(summands, means) > limit else None
    [summand] = summands
    if not summand.span:
        return _breach(summands, limit) if summand.bottom > limit else None
    mean = (limit - summand.bottom) / summand.span
    stream = sequential.first_refutation(summand.stream, mean, alpha)
    if stream is None:
        return None
    lower = np.flatnonzero(stream.own_floors < stream.own_floors[-1])
    if len(lower) and (stream.mean() or 0) <= mean:
        # The evidence is in the densely audited rows, which those under a lower floor outweigh.
        stream = stream.since(int(stream.places[lower[-1]]) + 1)
    return _breach([replace(summand, stream=stream)], limit)


def _since(summands: Sequence[Summand], place: int) -> list[Summand]:
    return [replace(summand, stream=summand.stream.since(place)) for summand in summands]


def _interval(summands: Sequence[Summand]) -> tuple[float, float]:
    bounds = [
        sequential.interval(summand.stream, INTERVAL_ALPHA / len(summands)) for summand in summands
    ]
    low, high = (_sum(summands, side) for side in zip(*bounds, strict=True))
    return low, high


def _breach(summands: Sequence[Summand], limit: float) -> Breach | None:
    places = _places(summands)
    if not len(places):
        return None
    return Breach(limit, int(places[0]), int(places[-1]), len(places), _mean(summands))


def _places(summands: Sequence[Summand]) -> Ints:
    """The places of the rows whose value is known in some summand."""
    streams = [summand.stream for summand in summands]
    return np.unique(np.concatenate([each.places[~np.isnan(each.values)] for each in streams]))


def _mean(summands: Sequence[Summand], latest: int = 0) -> float | None:
    """The rate over each summand's `latest` known rows, or all of them."""
    means = [mean for each in summands if (mean := each.stream.mean(latest)) is not None]
    return _sum(summands, means) if len(means) == len(summands) else None


def _sum(summands: Sequence[Summand], means: Sequence[float]) -> float:
    return sum(summand.at(mean) for summand, mean in zip(summands, means, strict=True))
