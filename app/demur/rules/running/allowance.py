"""A running limit's allowance, in the words and units in which a result states it."""

import math

from demur.rules.policy.wording import percent
from demur.rules.rule.steering import Control
from demur.rules.running.account import Account

_HORIZON = 50_000  # Parts. An allowance above what the limit allows in so many swamps it.
_AUDIT_SHARES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0)


def first_allowance(control: Control, audit: float, confidence: float) -> float:
    """In faults, for an account that opens at this audit share."""
    return Account().under(control, audit).allowance(confidence)


def parts_to_outgrow(allowance: float, allowed: float) -> int | None:
    """After how many parts, of `allowed` faults each, the allowance is a tenth of their sum."""
    return math.ceil(10 * allowance / allowed) if allowed > 1e-12 else None


def swamping(control: Control, allowed: float, audit: float, confidence: float) -> list[str]:
    """A warning if the allowance dwarfs the limit, with an audit share at which it would not."""
    budget, allowance = _HORIZON * allowed, first_allowance(control, audit, confidence)
    if not control.needs_audits or budget >= allowance:
        return []
    if budget == 0:
        return [
            f"{control.name} allows no fault, so all that it promises is its allowance of "
            f"{allowance:,.0f} faults. A higher `audit` makes that smaller."
        ]
    enough = (
        each for each in _AUDIT_SHARES if first_allowance(control, each, confidence) <= budget
    )
    advice = "No audit share brings it under that, so certify this limit too, if you can."
    if share := next(enough, None):
        advice = f"An `audit` of {share:g} would bring it under that."
    return [
        f"With {percent(audit)} of parts audited, the allowance of {control.name} swamps its "
        f"limit: it is {allowance:,.0f} faults, where the limit allows {budget:,.0f} in "
        f"{_HORIZON:,} parts. {advice}"
    ]
