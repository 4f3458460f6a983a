"""A running limit's account: its balance in faults, and whether the line screens for it.

Decisions *settle* in order, up to the first whose outcome is awaited. Those after it are *in
flight*. Their finds count at once, but their credit only as far as it is certain.
"""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal, Self

import numpy as np

from demur.arrays import Floats
from demur.rules.rule.steering import Control
from demur.rules.running.charges import charge, choose_stakes, sampling_margin

State = Literal["normal", "tightened", "screening"]

# In finds: a fault that an audit finds costs one.
MOST_CREDIT = 4.0  # So that a good year cannot pay for a bad week.
OVERDRAFT = 6.0
_RESUME = 5.0  # The debt at which screening ends.
_SLACK = 1.5  # Within this of 0, the rule is the one that was solved.
_GENTLE, _STEEP = 4.0, 24.0  # Finds, and their cube, for which a price grows by a factor e.
_LEVEL_STEP, _NOISE = 0.1, 1e-9
# In faults. With many audits a find costs little, and chance alone would move the rule all day.
_LEAST_FIND, _UNAUDITED_FIND = 3.0, 25.0
_CLEARANCE = 4.3  # log 20 / log 2: the odds are 20 to 1 against a rate of twice the limit.
# A debt is forgiven only if screening would take more than so many parts to repay it, and a part
# earns next to nothing or screening has gone on for long. Otherwise a line that is wrong whenever
# it is not screened would never pay.
_LONGEST_REPAYMENT, _NEXT_TO_NOTHING, _LONG_SCREENING = 2000, 0.004, 10_000


class Column(IntEnum):
    """The columns of a table of entries, which has a row for each decision."""

    CHARGE = 0  # In faults. An audit with no outcome is charged at its worst.
    KNOWN_CHARGE = 1  # The same, but an audit with no outcome adds nothing.
    AWAITED = 2  # 1 if an outcome is needed, and has not come.
    PARTS = 3  # Always 1.
    FOUND = 4  # The faults on record, whether the part was audited or not.
    SURE = 5  # 1 if the rate is known to count the part.
    AUDITS = 6  # 1 for an audit that is answered.
    WEIGHT = 7  # For an audit, 1 over its probability.
    FAULTS = 8  # From the audits, an unbiased estimate of the rate's numerator.
    COUNTED = 9  # Likewise of its denominator.
    # The rest are 0 unless the part was decided while the limit was screening.
    SCREENED = 10  # 1.
    EARNED = 11  # The part's credit.
    CLEARANCE = 12  # The evidence that the solved rule keeps the limit, from its answer.
    SKIPPED = 13  # 1 for a reject that has no outcome.


@dataclass(frozen=True)
class Account:
    """Amounts are in faults, and credit is positive.

    stakes     λ, and before it those that the account had under higher audit shares
    find       what one find costs, which is the scale of the controller
    overdraft  the largest that the account has had
    settled    the balance of the settled decisions, with the credit capped
    balance    the same with those in flight
    excess     the charges on the settled decisions, with no cap and nothing forgiven
    pardons    how often screening has ended with the debt `forgiven`. Each makes the next harder
    clearance  while screening: the evidence that the solved rule keeps the limit again
    screened   while screening: the parts so far, and what they have `earned`
    gave_way   a limit on people is not being kept
    parts      the settled decisions and, from their answered `audits`, unbiased estimates of
               the rate's numerator, `faults`, and of its denominator, `counted`
    overdue    settled audits with no outcome. In those estimates they are at their worst
    found      the settled parts' faults on record, audited or not. The rate is `sure` to count
               so many of those parts
    in_flight  the `parts`, `found` and `sure` of the decisions in flight
    name       of the limit that it last served, and what that `says` if it was a running one
    """

    name: str = ""
    says: str = ""
    stakes: tuple[float, ...] = ()
    find: float = 1.0
    overdraft: float = 0.0
    settled: float = 0.0
    balance: float = 0.0
    excess: float = 0.0
    forgiven: float = 0.0
    pardons: int = 0
    screening: bool = False
    clearance: float = 0.0
    screened: int = 0
    earned: float = 0.0
    gave_way: bool = False
    parts: int = 0
    audits: int = 0
    overdue: int = 0
    faults: float = 0.0
    counted: float = 0.0
    found: float = 0.0
    sure: float = 0.0
    in_flight: tuple[float, float, float] = (0.0, 0.0, 0.0)

    def under(self, limit: Control, audit: float) -> Self:
        """The account on the terms of a revision. Its balance carries over."""
        stakes, find = self.stakes, _UNAUDITED_FIND * limit.span
        if limit.needs_audits:
            stakes = choose_stakes(stakes, audit, limit.span)
            cost = float(charge(np.array(limit.span), audit, stakes[-1]))
            find = max(cost, _LEAST_FIND * limit.span)
        overdraft = max(self.overdraft, OVERDRAFT * find)
        return replace(self, name=limit.name, stakes=stakes, find=find, overdraft=overdraft)

    def allowance(self, confidence: float) -> float:
        return sampling_margin(self.stakes, confidence) + self.overdraft + self.forgiven

    @property
    def on_record(self) -> float:
        """The faults on record, with those of the parts in flight."""
        _, found, _ = self.in_flight
        return self.found + found

    @property
    def unforeseen(self) -> float:
        """By how much the faults on record exceed what the audits estimate."""
        return max(0.0, self.on_record - self.faults) if self.on_record > 0 else 0.0

    @property
    def rate(self) -> float | None:
        """As the audits estimate it, and no lower than the faults on record make it."""
        estimate = self.faults / self.counted if self.counted > _NOISE else None
        return estimate if self.on_record <= 0 else max(estimate or 0.0, self.rate_on_record)

    @property
    def rate_on_record(self) -> float:
        """What the faults on record alone come to, over the parts in flight too."""
        parts, _, sure = np.add((self.parts, self.found, self.sure), self.in_flight).tolist()
        counted = parts
        if self.counted > _NOISE and self.parts:  # Those in flight are taken to be like the rest.
            counted = self.counted * parts / self.parts + self.unforeseen
        return float(self.on_record / max(min(counted, parts), sure, _NOISE))

    @property
    def level(self) -> float:
        """The log of the factor on the price of a fault. It moves in steps, and so not often."""
        finds = min(max(-self.balance / self.find, -MOST_CREDIT), OVERDRAFT)
        beyond = max(abs(finds) - _SLACK, 0.0)
        size = beyond / _GENTLE + beyond**3 / _STEEP
        return round(math.copysign(math.ceil(size / _LEVEL_STEP) * _LEVEL_STEP, finds), 6) + 0.0

    def posted(self, corrections: Floats, settling: Floats, in_flight: Floats) -> Self:
        """After three tables of entries.

        corrections  what late or corrected outcomes change in decisions that had settled
        settling     the decisions that settle now, in order
        in_flight    all later ones
        """
        new = np.concatenate([corrections, settling])
        totals, unsettled = new.sum(axis=0).tolist(), in_flight.sum(axis=0).tolist()
        cap = MOST_CREDIT * self.find
        settled = _capped_sum(self.settled, -new[:, Column.CHARGE], cap)
        at_worst, as_known = (
            _capped_sum(settled, -in_flight[:, column], cap)
            for column in (Column.CHARGE, Column.KNOWN_CHARGE)
        )
        return replace(
            self,
            settled=settled,
            balance=max(at_worst, min(settled, as_known)),
            excess=self.excess + totals[Column.CHARGE],
            clearance=0.0 - _capped_sum(-self.clearance, -new[:, Column.CLEARANCE], 0.0),
            screened=self.screened + round(totals[Column.SCREENED]),
            earned=self.earned + totals[Column.EARNED],
            parts=self.parts + round(totals[Column.PARTS]),
            audits=self.audits + round(totals[Column.AUDITS]),
            overdue=self.overdue + round(totals[Column.AWAITED]),
            faults=self.faults + totals[Column.FAULTS],
            counted=self.counted + totals[Column.COUNTED],
            found=self.found + totals[Column.FOUND],
            sure=self.sure + totals[Column.SURE],
            in_flight=(unsettled[Column.PARTS], unsettled[Column.FOUND], unsettled[Column.SURE]),
        )

    def reviewed(self, limit: Control) -> Self:
        """With screening begun or ended, as the balance calls for."""
        debt = -self.balance
        if limit.counts_rejects:
            gave_way = debt > OVERDRAFT * self.find or (self.gave_way and self.level > 0)
            beyond = max(0.0, -self.settled - OVERDRAFT * self.find)
            return replace(self._forgiving(beyond), screening=False, gave_way=gave_way)
        if not self.screening:
            if debt <= OVERDRAFT * self.find:
                return self
            return replace(self, screening=True, clearance=0.0, screened=0, earned=0.0)
        owed = debt - _RESUME * self.find
        if owed <= 0:
            return replace(self, screening=False)
        needed = _CLEARANCE * (1 + self.pardons)
        in_flight = self.settled - self.balance  # Its debt is not known yet, so not forgiven.
        is_clear = self.clearance >= needed and in_flight <= _RESUME * self.find
        if is_clear and self._cannot_repay(owed, limit.span):
            forgiven = self._forgiving(max(0.0, -self.settled))
            return replace(forgiven, screening=False, pardons=self.pardons + 1)
        # Old evidence must not outweigh new faults.
        return replace(self, clearance=min(self.clearance, 2 * needed))

    def without_skipped(self, screened: Floats) -> Self:
        """With no more clearance than the best run among these settled entries gives.

        Inspectors who answer only the easy parts would clear any line. So, as in CSP-1, it takes a
        run of consecutive held parts, in which one with no outcome counts as a fault.
        """
        answered, weights = screened[:, Column.CLEARANCE], screened[:, Column.WEIGHT]
        strict = answered - screened[:, Column.SKIPPED]
        # The audits are a fair sample too, once each counts for less the likelier it was.
        audited = strict * weights / weights.max(initial=1)
        shown, claimed = max(_best_run(strict), _best_run(audited)), _best_run(answered)
        if claimed - shown <= 1:
            return self
        older = max(0.0, self.clearance - claimed)
        return replace(self, clearance=min(self.clearance, older + shown))

    def _cannot_repay(self, owed: float, span: float) -> bool:
        is_slow = owed * self.screened > _LONGEST_REPAYMENT * self.earned
        earns_little = self.earned < _NEXT_TO_NOTHING * span * self.screened
        return is_slow and (earns_little or self.screened >= _LONG_SCREENING * (1 + self.pardons))

    def _forgiving(self, debt: float) -> Self:
        return replace(
            self,
            settled=self.settled + debt,
            balance=self.balance + debt,
            forgiven=self.forgiven + debt,
        )


def _best_run(steps: Floats) -> float:
    """The largest sum of consecutive steps."""
    sums = np.cumsum(np.append(0.0, steps))
    return float((sums - np.minimum.accumulate(sums)).max())


def _capped_sum(start: float, steps: Floats, cap: float) -> float:
    """The end of a walk that is cut back to `cap` after every step (Lindley's recursion)."""
    if not len(steps):
        return min(start, cap)
    sums = steps.cumsum()
    return float(sums[-1] + min(start, cap, cap - sums.max()))
