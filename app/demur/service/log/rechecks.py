"""Draws inspected parts for a second inspector, and takes what that one finds."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import sqlalchemy as sa

from demur.errors import InvalidInput, StaleOutcome
from demur.ledger import reviews
from demur.ledger.head import Head
from demur.ledger.outcomes import Finding, Outcome
from demur.ledger.reviews import Recheck
from demur.ledger.revisions import read_revision
from demur.tables.cells import quote


class Rechecks:
    """For the findings of one request. The head must be locked."""

    def __init__(
        self, connection: sa.Connection, findings: Sequence[Finding], claim: timedelta
    ) -> None:
        self._connection = connection
        self._drawn = reviews.rechecks_of(connection, {each.decision for each in findings})
        self._claims = reviews.live_claims(connection, claim) if self._drawn else {}

    def is_claimed_by(self, number: int, who: str | None) -> bool:
        """Whether this part was handed to that inspector for its second inspection."""
        return number in self._drawn and who is not None and self._claims.get(number) == who

    def record(self, finding: Finding, who: str | None) -> None:
        number, drawn = finding.decision, self._drawn.get(finding.decision)
        if drawn is None:
            raise InvalidInput(
                f"Decision {number} was not drawn for a second inspection.", field="recheck"
            )
        if who is None or who == drawn.first_by:
            raise InvalidInput(
                f"A second inspection needs a `by` other than {quote(drawn.first_by)}.", field="by"
            )
        if drawn.second_by not in (None, who):
            raise StaleOutcome(
                f"{drawn.second_by} has made the second inspection of decision {number} already.",
                field="recheck",
            )
        done = drawn._replace(done=True, second_by=who, second_class=finding.truth)
        reviews.update_recheck(self._connection, done)
        self._drawn[number] = done

    def draw(self, locked: Head, new: Sequence[Outcome]) -> None:
        """Each first outcome of a named inspector has the policy's chance."""
        share = read_revision(self._connection, locked.revision).policy.get("recheck", 0)
        drawn: dict[int, Recheck] = {}
        for outcome, chance in zip(new, np.random.default_rng().random(len(new)), strict=True):
            number, who = outcome.decision, outcome.inspector or outcome.author
            fresh = Recheck(number, False, who or "", outcome.truth)
            if number in drawn or (who and outcome.replaces is None and chance < share):
                drawn[number] = fresh
            elif who and number in self._drawn and not self._drawn[number].done:
                reviews.update_recheck(self._connection, fresh)  # A slip was corrected in time.
        reviews.add_rechecks(self._connection, list(drawn.values()))
