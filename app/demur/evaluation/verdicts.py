"""One limit's record over a period, across revisions and models, and the verdict on it."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from demur.evaluation.losses import NEW_CLASS, losses, losses_by_class
from demur.evaluation.sums import Amount, AuditedSum, DecidedParts
from demur.rules.problem.limits import Limit

Verdict = Literal["kept", "broken", "unproven"]

_ROUNDING = 1e-9


class Judgement(NamedTuple):
    """`faults`, `counted` and `allowed` are empty for a sum of ratios, which counts nothing."""

    verdict: Verdict
    rate: Amount = Amount()
    faults: Amount = Amount()
    counted: Amount = Amount()
    allowed: Amount = Amount()
    found: float | None = None


@dataclass
class _Ratio:
    """`least` and `most` are the extremes of one part's faults, and so of the ratio.

    Where only an inspection tells whether a part is counted, each unseen fault would add to what
    is allowed too, and so could excuse the faults on record. Three more sums keep the two apart:

    sound   the counted parts less their faults
    over    by how much parts are over their `max`
    under   by how much the others are under it
    """

    faults: AuditedSum = field(default_factory=AuditedSum)
    counted: AuditedSum = field(default_factory=AuditedSum)
    allowed: AuditedSum = field(default_factory=AuditedSum)
    sound: AuditedSum = field(default_factory=AuditedSum)
    over: AuditedSum = field(default_factory=AuditedSum)
    under: AuditedSum = field(default_factory=AuditedSum)
    least: float = math.inf
    most: float = -math.inf

    @property
    def bounds_used(self) -> int:
        """How many bounds left to chance one bound on the ratio rests on."""
        return 1 if self.counted.follows_from_answers else 3 if self.least < 0 else 2

    def add(self, limit: Limit, parts: DecidedParts) -> None:
        [known] = losses_by_class(limit, parts.answers)
        [new] = losses(limit, parts.answers, np.full(len(parts.answers), NEW_CLASS))
        faults = np.column_stack([known.values, new.values])
        counted = np.column_stack([known.counts, new.counts]).astype(np.float64)
        excess = faults - limit.max * counted
        above, below = (
            (1 - limit.max, limit.max) if limit.constraint.is_share else (limit.span,) * 2
        )
        self.least = min(self.least, float(faults.min()))
        self.most = max(self.most, float(faults.max()))
        self.faults.add(faults, parts, limit.span)
        self.counted.add(counted, parts)
        self.allowed.add(limit.max * counted, parts, abs(limit.max))
        self.sound.add(counted - faults, parts)
        self.over.add(excess.clip(min=0), parts, above)
        self.under.add((-excess).clip(min=0), parts, below)

    def verdict(self, faults: Amount, allowed: Amount, risk: float) -> Verdict:
        if self.counted.follows_from_answers:
            return _verdict(faults, allowed)
        if _exceeds(self.over.bounds(risk)[0], self.under.bounds(risk)[1]):
            return "broken"
        return "unproven" if _exceeds(faults.bound, allowed.lower) else "kept"

    def rate(self, risk: float) -> Amount:
        faults, counted = self.faults.amount(risk), self.counted.amount(risk)
        if not counted.bound:
            return Amount()
        assert faults.lower is not None and faults.bound is not None and counted.lower is not None
        fewest = max(counted.lower, _ROUNDING)
        lower = faults.lower / (counted.bound if faults.lower >= 0 else fewest)
        upper = faults.bound / (fewest if faults.bound >= 0 else counted.bound)
        if not self.counted.follows_from_answers and self.least >= 0 and self.most <= 1:
            lower = faults.lower and faults.lower / (faults.lower + self.sound.bounds(risk)[1])
            upper = upper if upper >= lower else self.most
        lower, upper = (min(max(each, self.least), self.most) for each in (lower, upper))
        if faults.estimate is None or not counted.estimate:
            return Amount(None, upper, lower)
        return Amount(min(max(faults.estimate / counted.estimate, lower), upper), upper, lower)


class LimitRecord:
    """Each part is held to the `max` under which it was decided."""

    def __init__(self) -> None:
        self._ratios: list[_Ratio] = []
        self._subjects: set[str] = set()
        self._tightest, self._loosest = math.inf, -math.inf

    @property
    def changed_subject(self) -> bool:
        """Whether the name has stood for more than one rate."""
        return len(self._subjects) > 1

    def add(self, limit: Limit, parts: DecidedParts) -> None:
        """Add some parts that the limit covers, in the order of the log."""
        means = limit.split()
        self._ratios += [_Ratio() for _ in means[len(self._ratios) :]]
        self._subjects.add(limit.constraint.subject)
        self._tightest = min(self._tightest, limit.max)
        self._loosest = max(self._loosest, limit.max)
        for ratio, mean in zip(self._ratios, means, strict=False):
            ratio.add(mean, parts)

    def judge(self, confidence: float) -> Judgement:
        """Each bound holds with this confidence, and so does a verdict of kept or of broken."""
        if not self._ratios:
            return Judgement("unproven")
        risk = (1 - confidence) / sum(each.bounds_used for each in self._ratios)
        if len(self._ratios) > 1:
            return self._judge_sum(risk)
        [ratio] = self._ratios
        faults, allowed = ratio.faults.amount(risk), ratio.allowed.amount(risk)
        verdict, counted = ratio.verdict(faults, allowed, risk), ratio.counted.amount(risk)
        return Judgement(verdict, ratio.rate(risk), faults, counted, allowed, ratio.faults.least)

    def _judge_sum(self, risk: float) -> Judgement:
        """Ratios add up to no sum over parts, so they are held to each `max` of the period."""
        if self.changed_subject:
            return Judgement("unproven")
        rates = [each.rate(risk) for each in self._ratios]
        rate = Amount(*(None if None in each else sum(each) for each in zip(*rates, strict=True)))
        return Judgement(_verdict(rate, Amount(None, self._loosest, self._tightest)), rate)


def _exceeds(first: float | None, second: float | None) -> bool | None:
    if first is None or second is None:
        return None
    return first > second + _ROUNDING * abs(second)


def _verdict(actual: Amount, allowed: Amount) -> Verdict:
    if _exceeds(actual.bound, allowed.lower) is False:
        return "kept"
    return "broken" if _exceeds(actual.lower, allowed.bound) else "unproven"
