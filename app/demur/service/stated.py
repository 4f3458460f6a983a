"""Whether anybody has stated a revision's policy. Until then the line holds every part.

A line that is given none starts with a blank policy, and a deployment or a restore carries that on.
"""

from typing import Any

import sqlalchemy as sa

from demur.ledger.control.revisions import Revision, without_limits
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy

NOTICE = (
    "No limits are set yet, so every part is held. PUT /constraints sets them, and "
    '{"constraints": []} ships parts with no promise.'
)
BLANK = Policy(constraints=[])
_ON_PURPOSE = "No limits, on purpose."
_LONGEST_NOTE = 2000


def as_stated(policy: Policy) -> Policy:
    """A policy that was given with a model. If it is blank, its note tells it from none at all."""
    if not _is_blank(policy.model_dump(mode="json")) or _ON_PURPOSE in (policy.note or ""):
        return policy
    note = f"{_ON_PURPOSE} {policy.note or ''}".strip()
    return policy.model_copy(update={"note": note[:_LONGEST_NOTE]})


def is_stated(connection: sa.Connection, revision: Revision) -> bool:
    return not _is_blank(revision.policy) or any(
        cause in ("put", "schedule")
        or _ON_PURPOSE in (policy.get("note") or "")
        or (cause == "start" and policy.get("note"))
        for cause, policy in without_limits(connection, revision.revision)
        if _is_blank(policy)
    )


def _is_blank(stored: dict[str, Any]) -> bool:
    if stored["constraints"]:
        return False
    return parse_policy(stored | {"note": None}).model_dump() == BLANK.model_dump()
