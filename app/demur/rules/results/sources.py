"""A want of certify rows, in terms of what a person can gather: a table's rows, or audits."""

import math

from demur.arrays import Bools
from demur.model.evidence import Evidence
from demur.rules.results.results import Refusal

CERTIFYING_AUDITS = 0.5  # The share of a recalibration's audits that certify.


def in_source_terms(refusal: Refusal, evidence: Evidence, among: Bools | None) -> Refusal:
    """`among` (N,) marks the classes whose rows the refusal counts, if it counts all of theirs."""
    have, needed = refusal.rows_have, refusal.rows_needed
    if have is None or needed is None:
        return refusal
    if evidence.audits:
        # A rare class's count is noisy, and may be 0. Its share draws on the earlier mix too.
        if among is not None and evidence.certify.lots is None:
            per_audit = CERTIFYING_AUDITS * float(evidence.class_shares @ among)
        else:
            per_audit = max(have, 1) / evidence.audits
        audits = about(evidence.audits + max(needed - have, 1) / per_audit)
        return refusal.adding(
            f"That means about {audits:,} answered audits, and this recalibration has "
            f"{evidence.audits:,}.",
            audits_have=evidence.audits,
            audits_needed=audits,
        )
    if have and evidence.table_rows:
        table = math.ceil(evidence.table_rows * needed / have)
        return refusal.adding(
            f"That means a table of about {table:,} rows, where this one has "
            f"{evidence.table_rows:,}.",
            table_rows_needed=table,
        )
    return refusal


def about(count: float) -> int:
    """Rounded up to two figures."""
    step: int = 10 ** max(len(str(math.ceil(count))) - 2, 0)
    return math.ceil(count / step) * step
