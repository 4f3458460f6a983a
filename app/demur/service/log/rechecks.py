"""Tells inspectors apart, draws parts for a second one, and takes what that one finds."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
import sqlalchemy as sa
from pydantic import Field

from demur.errors import InvalidInput, StaleOutcome
from demur.ledger.control.revisions import read_revision
from demur.ledger.head import Head
from demur.ledger.log import reviews
from demur.ledger.log.outcomes import Finding, Outcome, outcomes_of
from demur.ledger.log.reviews import Recheck
from demur.service.log.outcome_requests import Inspection
from demur.service.runtime.lease import Lease
from demur.shapes import Resource
from demur.tables.cells import fold, quote


class SecondLook(Resource):
    done: bool = Field(description="Until then, the part waits for a second inspector.")
    by: str | None
    truth: Annotated[str | None, Field(alias="class")]
    note: str | None


def is_same_name(one: str | None, other: str | None) -> bool:
    """`bench 1` is `Bench 1`. No name is the same as any."""
    return bool(one and other and fold(one) == fold(other))


class Inspector(NamedTuple):
    """`by` is the name that a request gives, and `author` that of its key."""

    by: str | None
    author: str | None

    @property
    def name(self) -> str | None:
        return (self.by or "").strip() or self.author

    def may_have_made(self, outcome: Outcome) -> bool:
        """Several people may share a key. Only if both give a name are they known to be two."""
        maker = Inspector(outcome.inspector, outcome.author)
        by_key = self.author is not None and self.author == maker.author
        return is_same_name(self.name, maker.name) or (
            by_key and self.author in (self.name, maker.name)
        )


class Rechecks:
    """For the findings of one request. The head must be locked."""

    def __init__(
        self, connection: sa.Connection, findings: Sequence[Finding], claim: Lease
    ) -> None:
        self._connection = connection
        self._drawn = reviews.rechecks_of(connection, {each.decision for each in findings})
        self._claims = reviews.live_claims(connection, *claim.span()) if self._drawn else {}
        self._firsts: dict[int, list[Outcome]] = {number: [] for number in self._drawn}
        for outcome in outcomes_of(connection, self._drawn):
            self._firsts[outcome.decision].append(outcome)

    def is_second(self, sent: Inspection, finding: Finding, author: str | None) -> bool:
        """Whether it says so, or comes from somebody who was handed the part blind.

        Their claim may have lapsed, or have ended with a request whose answer was lost. They
        correct the first outcome only by naming it, which shows that they have seen it.
        """
        number, who = finding.decision, Inspector(sent.by, author)
        if sent.recheck or number not in self._drawn:
            return sent.recheck
        drawn, firsts = self._drawn[number], self._firsts[number]
        if any(map(who.may_have_made, firsts)):
            return False
        if is_same_name(self._claims.get(number), who.name):
            return True
        if sent.if_outcome == firsts[-1].id:
            return False
        if is_same_name(drawn.second_by, who.name):
            return finding.truth == drawn.second_class
        return any(is_same_name(each, who.name) for each in drawn.handed_to or ())

    def record(self, finding: Finding, author: str | None) -> None:
        number, drawn = finding.decision, self._drawn.get(finding.decision)
        who = Inspector(finding.inspector, author)
        if drawn is None:
            raise InvalidInput(
                f"Decision {number} was not drawn for a second inspection.", field="recheck"
            )
        if who.name is None or any(map(who.may_have_made, self._firsts[number])):
            raise InvalidInput(
                f"A second inspection needs another inspector than {quote(drawn.first_by)}. Two "
                "who share a key must each give their own `by`.",
                field="by",
            )
        if drawn.done and not is_same_name(drawn.second_by, who.name):
            raise StaleOutcome(
                f"{drawn.second_by} has made the second inspection of decision {number} already.",
                field="recheck",
            )
        note = finding.note or drawn.second_note
        done = drawn._replace(
            done=True, second_by=who.name, second_class=finding.truth, second_note=note
        )
        reviews.update_recheck(self._connection, done)
        self._drawn[number] = done

    def draw(self, locked: Head, new: Sequence[Outcome]) -> None:
        """Each first outcome of a named inspector has the policy's chance."""
        share = read_revision(self._connection, locked.revision).policy.get("recheck", 0)
        drawn: dict[int, Recheck] = {}
        for outcome, chance in zip(new, np.random.default_rng().random(len(new)), strict=True):
            number, who = outcome.decision, Inspector(outcome.inspector, outcome.author).name
            if number in drawn or (who and outcome.replaces is None and chance < share):
                drawn[number] = Recheck(number, False, who or "", outcome.truth)
            elif who and number in self._drawn and not self._drawn[number].done:
                # A slip was corrected in time.
                mended = self._drawn[number]._replace(first_by=who, first_class=outcome.truth)
                reviews.update_recheck(self._connection, mended)
        reviews.add_rechecks(self._connection, list(drawn.values()))


def describe_second_look(connection: sa.Connection, decision: int) -> SecondLook | None:
    """None unless the part was drawn for one."""
    if (drawn := reviews.rechecks_of(connection, [decision]).get(decision)) is None:
        return None
    return SecondLook.of(
        drawn, by=drawn.second_by, truth=drawn.second_class, note=drawn.second_note
    )
