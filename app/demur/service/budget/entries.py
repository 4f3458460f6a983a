"""What each decision adds to a running limit's account: a row of a table of `Column`s."""

from typing import NamedTuple

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.evaluation.losses import UNKNOWN, losses
from demur.rules.rule.menu import REJECT
from demur.rules.running.account import Column
from demur.rules.running.charges import charge
from demur.rules.running.limit import PartwiseLimit

# The clearance test is Wald's, between the limit and twice it.
_REFERENCE = 0.44
# Under a limit of 0, or on a class that has stopped coming, it would never end. So any part with no
# fault counts this much, which makes CSP-1's clearance number about 2,000.
_LEAST_EVIDENCE = 0.00215


class ChargedParts(NamedTuple):
    """All that the entries of n parts depend on, besides their limit's settings.

    answers   (n, N) the classes in each answer, with none for a reject
    truths    the index of each true class, or NEW_CLASS, or UNKNOWN
    withheld  (n, N) the solved rule's answers. Read only for answered parts, while screening
    """

    kind: Ints
    answers: Bools
    truths: Ints
    audit: Bools
    audit_probability: Floats
    withheld: Bools


def entries(limit: PartwiseLimit, parts: ChargedParts, stake: Floats, screening: Bools) -> Floats:
    """(n, columns) for parts that the limit is on, each under its own `stake` and `screening`."""
    table, known = np.zeros((len(parts.kind), len(Column))), limit.known[parts.kind]
    table[:, Column.CHARGE] = table[:, Column.KNOWN_CHARGE] = known
    table[:, Column.PARTS], table[:, Column.SURE] = 1, limit.counts_every_part
    table[parts.audit, Column.WEIGHT] = 1 / parts.audit_probability[parts.audit]
    if limit.needs_audits:
        _add_inspections(table, limit, parts, stake)
    else:
        table[:, Column.FAULTS], table[:, Column.COUNTED] = known + limit.max, 1
    if screening.any():
        _add_screening(table, limit, parts, screening)
    return table


def _add_inspections(
    table: Floats, limit: PartwiseLimit, parts: ChargedParts, stake: Floats
) -> None:
    known, answered = limit.known[parts.kind], parts.truths != UNKNOWN
    # Such a reject counts at its worst already. Its outcome can only lower that, audited or not.
    is_exact = (parts.kind == REJECT) & (not limit.counts_rejects)
    drawn, truths = parts.audit & ~is_exact, parts.truths.copy()
    awaited = drawn & ~answered
    if awaited.any():
        by_class = limit.excess(parts.answers[awaited])
        truths[awaited] = by_class.argmax(axis=1)
        table[awaited, Column.AWAITED] = (by_class != known[awaited, None]).any(axis=1)

    faults, counted = _counts(limit, parts.answers, truths)
    rest = faults - limit.max * counted - known
    charged = rest * (is_exact & answered)
    charged[drawn] = charge(rest[drawn], parts.audit_probability[drawn], stake[drawn])
    table[:, Column.CHARGE] += charged
    table[:, Column.KNOWN_CHARGE] += charged * answered

    table[:, Column.FOUND], table[answered, Column.SURE] = faults * answered, counted[answered]
    table[:, Column.AUDITS] = parts.audit & answered
    weight = table[:, Column.WEIGHT] * (answered | (table[:, Column.AWAITED] > 0))
    table[:, Column.FAULTS], table[:, Column.COUNTED] = weight * faults, weight * counted


def _add_screening(
    table: Floats, limit: PartwiseLimit, parts: ChargedParts, screening: Bools
) -> None:
    answered, is_reject = parts.truths != UNKNOWN, parts.kind == REJECT
    table[:, Column.SCREENED] = screening
    table[:, Column.EARNED] = -table[:, Column.KNOWN_CHARGE] * screening
    table[:, Column.SKIPPED] = screening & is_reject & ~answered

    tested = screening & answered
    faults, counted = _counts(limit, parts.withheld[tested], parts.truths[tested])
    excess = faults - limit.max * counted
    evidence = (_REFERENCE * abs(limit.max) * counted - excess) / limit.span
    evidence = np.where(excess > 0, evidence, np.maximum(evidence, _LEAST_EVIDENCE))
    # Every reject goes to a person. Of the other parts, only the audits do.
    stands_for = np.where(is_reject, 1.0, table[:, Column.WEIGHT])
    table[tested, Column.CLEARANCE] = evidence * stands_for[tested]


def _counts(limit: PartwiseLimit, answers: Bools, truths: Ints) -> tuple[Floats, Bools]:
    """What each part (n,) adds to the rate's numerator and denominator, if its class is known."""
    [found] = losses(limit, answers, truths)
    return np.where(found.known, found.values, 0.0), found.known
