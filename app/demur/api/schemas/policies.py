"""The shapes of revisions, refusals and scheduled changes."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from demur.api.schemas import Shape
from demur.api.schemas.decisions import Kind
from demur.ledger.control import revisions
from demur.rules.policy.fields import Text
from demur.rules.policy.policy import Policy
from demur.rules.results.results import DroppedLimit, Refusal, Result

MAX_FRONTIER_POINTS = 100


class Revision(Shape):
    revision: int
    at: datetime
    author: str | None
    cause: revisions.Cause
    model: str
    policy: Policy
    result: Result
    notices: list[str] = Field(
        default=[], description="What has become of the active revision since it was stored."
    )
    stated: bool = Field(
        default=True, description="False while nobody has stated a policy, and every part is held."
    )


class Preview(Shape):
    """A revision that is not stored, and so has no number, time, author or cause."""

    revision: None
    at: None
    author: None
    cause: None
    model: str
    policy: Policy
    result: Result
    notices: list[str] = Field(default=[])
    stated: bool = True


class History(Shape):
    revisions: list[Revision]
    next: int


class RefusedPolicy(Shape):
    id: int
    at: datetime
    author: str | None
    cause: revisions.Cause
    model: str
    revision: int = Field(description="The revision that stayed active.")
    policy: Policy
    refusal: Refusal


class Refusals(Shape):
    refusals: list[RefusedPolicy]
    next: int


class RollbackRequest(Shape):
    note: Annotated[Text, Field(max_length=2000)] | None = None
    learn: bool | None = Field(
        default=None, strict=True, description="False pauses learning, so that the model stays."
    )
    force: bool = Field(
        default=False, strict=True, description="Allow other features, column order or classes."
    )


class FrontierRequest(Shape):
    policy: Policy
    vary: int = Field(ge=0, strict=True, description="The index of the constraint to vary.")
    values: list[Annotated[float, Field(strict=True)]] = Field(
        fail_fast=True,
        min_length=1,
        max_length=MAX_FRONTIER_POINTS,
        description="The values of its `max`.",
    )


class FrontierPoint(Shape):
    """Has either a result or a refusal."""

    value: float
    result: Result | None
    refusal: Refusal | None


class Frontier(Shape):
    points: list[FrontierPoint]


class MapAxis(Shape):
    name: str
    min: float
    max: float
    categories: list[str] = Field(description="At 0, 1, 2 and so on; none for a number.")


class MapAnswer(Shape):
    decision: Kind
    classes: list[str]
    reason: Literal["uncertain", "novel"] | None


class DecisionMap(Shape):
    model: str
    context: dict[str, str] | None = Field(
        default=None, description="The segment that is shown, if the policy tells them apart."
    )
    axes: list[MapAxis] = Field(description="Across, and up.")
    answers: list[MapAnswer]
    cells: list[list[int]] = Field(description="Indices into `answers`, from the bottom row up.")


class Outlook(Shape):
    """What a pending change will do, if nothing else is changed before its time."""

    before: dict[str, Any] = Field(description="The policy at that time.")
    after: dict[str, Any] = Field(description="What it makes of that.")
    kept: list[str] = Field(description="The newer limits and fields that it keeps.")
    undone: list[str] = Field(description="Those that it overwrites.")
    dropped: Literal["same_time", "earlier_change", "revision"] | None
    other: int | None = Field(description="The change or the revision that it gives way to.")
    dropped_limits: list[DroppedLimit] = Field(description="Those of `before` that `after` lacks.")


class RestoreRequest(Shape):
    note: Annotated[Text, Field(max_length=2000)] | None = Field(
        default=None, description="By default, that of the earlier revision."
    )
