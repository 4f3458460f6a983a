"""The shapes of outcomes and alarms, and of the cursor by which both are polled."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from demur.ledger.alarms import Kind
from demur.ledger.schema import MAX_ID
from demur.service.tail import Lister, T, Tail

MAX_WAIT_SECONDS = 60

Id = Annotated[int, Field(ge=0, le=MAX_ID)]


class _Shape(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Poll(_Shape):
    after: Id | Literal["latest"] | None = Field(
        default=None, description="The `next` of the page before, or `latest` to start from now."
    )
    limit: int = Field(default=100, ge=1, le=1000)
    order: Literal["asc", "desc"] = Field(
        default="asc", description="`desc` starts at the newest, and pages back."
    )
    wait: float = Field(
        default=0,
        ge=0,
        le=MAX_WAIT_SECONDS,
        allow_inf_nan=False,
        description="If nothing comes after the cursor yet, wait up to so many seconds for it.",
    )

    async def page(self, tail: Tail, find: Lister[T]) -> tuple[Sequence[T], int]:
        if self.order == "desc":
            return await tail.back(find, self.after, self.limit)
        return await tail.forward(find, self.after, self.limit, self.wait)


class Outcome(_Shape):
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


class Outcomes(_Shape):
    outcomes: list[Outcome]


class OutcomePage(Outcomes):
    next: int


class Alarm(_Shape):
    id: int
    at: datetime
    kind: Kind = Field(description="A limit broken, a sign of drift, or a refused schedule.")
    name: str = Field(description="Of the constraint or signal, or the scheduled change's id.")
    revision: int
    model: str
    detail: str
    acknowledged_at: datetime | None = Field(description="Null while the alarm is open.")
    acknowledged_by: str | None


class AlarmPage(_Shape):
    alarms: list[Alarm]
    next: int
