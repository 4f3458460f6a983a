"""The shapes of revisions, refusals and scheduled changes, and the documents that have them.

Stored policies and results are sent as they were stored. They never pass through today's models,
which would fill in fields that an old revision did not have.
"""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from demur.ledger import revisions, schedule
from demur.ledger.schema import MAX_ID
from demur.ledger.times import stamp
from demur.rules.policy import Policy
from demur.rules.results import Refusal, Result
from demur.service.policies import Verdict

MAX_FRONTIER_POINTS = 100


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("The time is outside the calendar") from None


Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]


class _Shape(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Revision(_Shape):
    revision: int
    at: datetime
    author: str | None
    cause: revisions.Cause
    model: str
    policy: Policy
    result: Result


class Preview(_Shape):
    """A revision that is not stored, and so has no number, time, author or cause."""

    revision: None
    at: None
    author: None
    cause: None
    model: str
    policy: Policy
    result: Result


class History(_Shape):
    revisions: list[Revision]
    next: int


class RefusedPolicy(_Shape):
    id: int
    at: datetime
    author: str | None
    cause: revisions.Cause
    model: str
    revision: int = Field(description="The revision that stayed active.")
    policy: Policy
    refusal: Refusal


class Refusals(_Shape):
    refusals: list[RefusedPolicy]
    next: int


class FrontierRequest(_Shape):
    policy: Policy
    vary: int = Field(ge=0, strict=True, description="The index of the constraint to vary.")
    values: list[Annotated[float, Field(strict=True)]] = Field(
        min_length=1, max_length=MAX_FRONTIER_POINTS, description="The values of its `max`."
    )


class FrontierPoint(_Shape):
    """Has either a result or a refusal."""

    value: float
    result: Result | None
    refusal: Refusal | None


class Frontier(_Shape):
    points: list[FrontierPoint]


class MapAxis(_Shape):
    name: str
    min: float
    max: float
    categories: list[str] = Field(description="At 0, 1, 2 and so on; none for a number.")


class MapAnswer(_Shape):
    decision: Literal["label", "subset", "reject"]
    classes: list[str]
    reason: Literal["uncertain", "novel"] | None


class DecisionMap(_Shape):
    model: str
    axes: list[MapAxis] = Field(description="Across, and up.")
    answers: list[MapAnswer]
    cells: list[list[int]] = Field(description="Indices into `answers`, from the bottom row up.")


class ScheduleRequest(_Shape):
    at: Moment
    policy: Policy
    if_revision: int | None = Field(
        default=None,
        ge=1,
        le=MAX_ID,
        strict=True,
        description="Apply it only if this revision is the active one by then.",
    )


class ScheduledChange(_Shape):
    id: int
    at: datetime
    created_at: datetime
    author: str | None
    policy: Policy
    if_revision: int | None
    status: schedule.Status
    revision: int | None = Field(description="The revision that it became.")
    detail: str | None = Field(description="Why it was refused or superseded.")


class Schedule(_Shape):
    schedule: list[ScheduledChange]
    next: int


def as_document(shape: type[BaseModel], record: object) -> dict[str, Any]:
    """The members of a ledger record that `shape` has."""
    values = {name: getattr(record, name) for name in shape.model_fields}
    return {
        name: stamp(value) if isinstance(value, datetime) else value
        for name, value in values.items()
    }


def preview_document(verdict: Verdict) -> dict[str, Any]:
    """What a PUT would answer. A refusal is raised, as it would be."""
    solution = verdict.solution()
    return dict.fromkeys(Preview.model_fields) | {
        "model": verdict.model,
        "policy": solution.policy.model_dump(mode="json"),
        "result": solution.result.model_dump(mode="json"),
    }


def point_document(value: float, verdict: Verdict) -> dict[str, Any]:
    answer = verdict.answer
    if isinstance(answer, Refusal):
        return {"value": value, "result": None, "refusal": answer.model_dump(mode="json")}
    return {"value": value, "result": answer.result.model_dump(mode="json"), "refusal": None}
