"""What each decision adds to a running limit's account."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from demur.arrays import Floats
from demur.rules.rule.menu import REJECT
from demur.rules.running.charges import charge
from demur.rules.running.limit import Answer, PartwiseLimit

# The clearance test is Wald's, between the limit and twice it.
_REFERENCE = 0.44
# Under a limit of 0, or on a class that has stopped coming, it would never end. So any part with no
# fault counts this much, which makes CSP-1's clearance number about 2,000.
_LEAST_EVIDENCE = 0.00215


class Column(IntEnum):
    """The columns of a table of entries, which has a row for each decision."""

    CHARGE = 0  # In faults. An audit with no outcome is at its worst,
    KNOWN_CHARGE = 1  # and here it adds nothing.
    AWAITED = 2  # 1 if an outcome is needed, and has not come.
    CLEARANCE = 3  # While screening: how far the solved rule's answer is within the limit.
    SCREENED = 4  # 1 while screening,
    EARNED = 5  # and the part's credit then.
    PARTS = 6
    FOUND = 7  # The faults on record, whether the part was audited or not,
    SURE = 8  # and 1 if the rate is known to count it.
    AUDITS = 9  # Those that are answered,
    FAULTS = 10  # and from them, unbiased estimates of the rate's numerator
    COUNTED = 11  # and denominator.


class Case(NamedTuple):
    """All that a decision's entry depends on.

    answer    None will do for one that was not audited and has no outcome
    truth     a class's index, or NEW_CLASS
    withheld  while screening, the answer that the solved rule would have given
    cell      that of the rule, if it has cells
    """

    kind: int
    answer: Answer | None = None
    audit: bool = False
    truth: int | None = None
    withheld: Answer | None = None
    cell: int = 0


@dataclass(frozen=True)
class Tariff:
    """The terms on which one limit charges a run of decisions."""

    limit: PartwiseLimit
    audit: float
    stake: float
    screening: bool

    def entry(self, case: Case) -> Floats:
        """One row of a table of entries."""
        limit, entry = self.limit, np.zeros(len(Column))
        if not limit.covers(case.cell):
            return entry
        entry[: Column.AWAITED], entry[Column.PARTS] = limit.known[case.kind], 1
        entry[Column.SURE] = limit.counts_every_part
        if not limit.needs_audits:
            entry[Column.FAULTS :] = limit.known[case.kind] + limit.limit, 1
        elif case.answer is not None:
            self._add_inspection(entry, case.answer, case)
        if self.screening:
            entry[Column.SCREENED], entry[Column.EARNED] = 1, -entry[Column.KNOWN_CHARGE]
            if case.withheld is not None and case.truth is not None:
                evidence = self._test_withheld(case.withheld, case.truth)
                entry[Column.CLEARANCE] = evidence * self._stands_for(case)
        return entry

    def _add_inspection(self, entry: Floats, answer: Answer, case: Case) -> None:
        limit = self.limit
        rest = limit.excess(answer) - limit.known[case.kind]
        if case.truth is not None:
            case = case._replace(truth=limit.charged_as(answer, case.truth))
            entry[[Column.FOUND, Column.SURE]] = np.array(limit.counts(answer))[:, case.truth]
        if case.kind == REJECT and not limit.counts_rejects:  # It counts at its worst already.
            entry[: Column.AWAITED] += 0 if case.truth is None else rest[case.truth]
        elif case.audit:
            self._charge_audit(entry, rest, case.truth)
        truth = int(rest.argmax()) if entry[Column.AWAITED] else case.truth
        if case.audit and truth is not None:
            entry[Column.AUDITS] = case.truth is not None
            entry[Column.FAULTS :] = np.array(limit.counts(answer))[:, truth] / self.audit

    def _charge_audit(self, entry: Floats, rest: Floats, truth: int | None) -> None:
        if truth is None:
            entry[Column.CHARGE] += charge(rest.max(), self.audit, self.stake)
            entry[Column.AWAITED] = rest.any()
        else:
            entry[: Column.AWAITED] += charge(rest[truth], self.audit, self.stake)

    def _test_withheld(self, withheld: Answer, truth: int) -> float:
        limit = self.limit
        excess, truth = limit.excess(withheld), limit.charged_as(withheld, truth)
        leeway = _REFERENCE * abs(limit.limit) * limit.counts(withheld).counted[truth]
        evidence = float(leeway - excess[truth]) / limit.span
        return evidence if excess[truth] > 0 else max(evidence, _LEAST_EVIDENCE)

    def _stands_for(self, case: Case) -> float:
        """For how many parts an outcome stands. Of those that were answered, only audits come."""
        return 1.0 if case.kind == REJECT else case.audit / self.audit
