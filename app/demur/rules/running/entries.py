"""What each decision adds to a running limit's account."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from demur.arrays import Floats
from demur.rules.rule.menu import REJECT
from demur.rules.running.charges import charge
from demur.rules.running.limit import Answer, PartwiseLimit

# The clearance test is Wald's, between the limit and twice it. A limit of 0 is taken as 0.7%.
_REFERENCE, _LEAST_REFERENCE = 0.44, 0.01


class Column(IntEnum):
    """The columns of a table of entries, which has a row for each decision."""

    CHARGE = 0  # In faults. An audit with no outcome is at its worst,
    KNOWN_CHARGE = 1  # and here it adds nothing.
    AWAITED = 2  # 1 if an outcome is needed, and has not come.
    CLEARANCE = 3  # While screening: how far the answer that was withheld is within the limit.
    SCREENED = 4  # 1 while screening,
    EARNED = 5  # and the part's credit then.
    PARTS = 6
    AUDITS = 7  # Those that are answered,
    FAULTS = 8  # and from them, unbiased estimates of the rate's numerator
    COUNTED = 9  # and denominator.


class Case(NamedTuple):
    """All that a decision's entry depends on.

    answer    None will do for one that was not audited and has no outcome
    truth     a class's index, or NEW_CLASS
    withheld  while screening, the answer that the solved rule would have given
    """

    kind: int
    answer: Answer | None = None
    audit: bool = False
    truth: int | None = None
    withheld: Answer | None = None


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
        entry[: Column.AWAITED], entry[Column.PARTS] = limit.known[case.kind], 1
        if not limit.needs_audits:
            entry[Column.FAULTS :] = limit.known[case.kind] + limit.limit, 1
        elif case.answer is not None:
            self._add_inspection(entry, case.answer, case)
        if self.screening:
            entry[Column.SCREENED], entry[Column.EARNED] = 1, -entry[Column.KNOWN_CHARGE]
            if case.withheld is not None and case.truth is not None:
                entry[Column.CLEARANCE] = self._test_withheld(case.withheld, case.truth)
        return entry

    def _add_inspection(self, entry: Floats, answer: Answer, case: Case) -> None:
        limit = self.limit
        rest = limit.excess(answer) - limit.known[case.kind]
        if case.truth is not None:
            case = case._replace(truth=limit.charged_as(answer, case.truth))
        if case.kind == REJECT and not limit.is_on_people:  # It counts at its worst already.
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
        if excess.max() <= 0:  # That answer was not withheld, so the part may not be inspected.
            return 0.0
        leeway = _REFERENCE * abs(limit.limit) or _LEAST_REFERENCE * limit.span
        return float(leeway * limit.counts(withheld).counted[truth] - excess[truth]) / limit.span
