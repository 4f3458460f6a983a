"""The shapes of outcomes and alarms."""

from datetime import datetime
from typing import Any

from pydantic import Field

from demur.api.schemas import Shape
from demur.ledger.control.alarms import Kind
from demur.service.log.outcomes import PresentOutcome

__all__ = ["Alarm", "AlarmPage", "PresentOutcome"]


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
