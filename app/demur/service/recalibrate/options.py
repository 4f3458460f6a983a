"""What a recalibration is asked for."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from demur.ledger.control.revisions import Revision
from demur.rules.policy.policy import Policy
from demur.service.revisions.revising import policy_for_new_model


@dataclass(frozen=True)
class Options:
    """The body of POST /recalibrate."""

    since: datetime | None = None
    policy: Policy | None = None
    note: str | None = None
    skip_overdue: bool = False
    dry_run: bool = False
    retrain: bool = False
    apply: str | None = None

    @property
    def fitting(self) -> dict[str, Any]:
        """As JSON, those that shape the model."""
        since = self.since and self.since.isoformat()
        return {"since": since, "skip_overdue": self.skip_overdue, "retrain": self.retrain}

    def policy_over(self, active: Revision) -> Policy:
        return policy_for_new_model(self.policy, active, self.note)


def terms_of(policy: Policy) -> dict[str, Any]:
    """As JSON, all of a policy that bears on its rule."""
    return policy.as_asked().model_dump(mode="json") | {"note": None}
