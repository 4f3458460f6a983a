"""The shapes of outcomes and alarms."""

from datetime import datetime
from typing import Any

from pydantic import Field

from demur.api.schemas import Shape
from demur.ledger.control.alarms import Kind


class Outcome(Shape):
    id: int = Field(description="The outcome's own id.")
    at: datetime
    decision: int = Field(description="The id of the decision.")
    ref: str | None
    truth: str = Field(alias="class")
    new_class: bool = Field(description="The model that made the decision lacks this class.")
    note: str | None
    by: str | None = Field(description="Who said so, as the request put it.")
    author: str | None = Field(description="The name of the key that sent it.")
    replaces: int | None = Field(description="The outcome that this one corrects.")
    recheck: bool = Field(
        default=False, description="A second inspection of the outcome `id`, which still stands."
    )


class SecondLook(Shape):
    done: bool = Field(description="Until then, the part waits for a second inspector.")
    by: str | None
    truth: str | None = Field(alias="class")
    note: str | None


class PresentOutcome(Outcome):
    earlier: list[Outcome] = Field(description="Those that were corrected, oldest first.")
    second_look: SecondLook | None = Field(
        default=None, description="Only for a part that was drawn for one."
    )


class Outcomes(Shape):
    outcomes: list[Outcome]
    notices: list[str] = Field(
        default_factory=list, description="Rows of a table that were skipped."
    )


class OutcomePage(Shape):
    outcomes: list[Outcome]
    next: int
    notices: list[str] = Field(default=[], description="If a restore has undone what was read.")


class NewClass(Shape):
    name: str = Field(alias="class")
    parts: int = Field(description="Found to be of it, though their model lacked it.")
    learned: bool = Field(description="The active model has it.")


class NewClasses(Shape):
    new_classes: list[NewClass]


class Alarm(Shape):
    id: int
    at: datetime
    kind: Kind
    name: str = Field(
        description="Of the constraint, signal, class or webhook, or the scheduled change's id."
    )
    revision: int
    model: str
    detail: str
    acknowledged_at: datetime | None = Field(description="Null while the alarm is open.")
    acknowledged_by: str | None
    facts: dict[str, Any] | None = Field(default=None, description="The figures in `detail`.")


class AlarmPage(Shape):
    alarms: list[Alarm]
    next: int
