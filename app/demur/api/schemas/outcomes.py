"""The shapes of outcomes and alarms."""

from datetime import datetime

from pydantic import Field

from demur.api.schemas import Shape
from demur.ledger.alarms import Kind


class Outcome(Shape):
    id: int = Field(description="The outcome's own id.")
    at: datetime
    decision: int = Field(description="The id of the decision.")
    ref: str | None
    truth: str = Field(alias="class")
    by: str | None = Field(description="Who said so, as the request put it.")
    author: str | None = Field(description="The name of the key that sent it.")
    replaces: int | None = Field(description="The outcome that this one corrects.")


class PresentOutcome(Outcome):
    earlier: list[Outcome] = Field(description="Those that were corrected, oldest first.")


class Outcomes(Shape):
    outcomes: list[Outcome]
    notices: list[str] = Field(
        default_factory=list, description="Rows of a table that were skipped."
    )


class OutcomePage(Shape):
    outcomes: list[Outcome]
    next: int


class Alarm(Shape):
    id: int
    at: datetime
    kind: Kind = Field(
        description="A limit broken, a sign of drift, a refused schedule, or a budget spent."
    )
    name: str = Field(description="Of the constraint or signal, or the scheduled change's id.")
    revision: int
    model: str
    detail: str
    acknowledged_at: datetime | None = Field(description="Null while the alarm is open.")
    acknowledged_by: str | None


class AlarmPage(Shape):
    alarms: list[Alarm]
    next: int
