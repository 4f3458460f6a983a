"""Revisions, refusals and previews, as the API shows them."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import Field

from demur.ledger.control.revisions import Cause
from demur.rules.policy.policy import Policy
from demur.rules.results.forecasts import monotone
from demur.rules.results.results import Forecast, Refusal, Result, Solution, raise_if_refused
from demur.shapes import Resource, Stamp, StoredAs

StoredPolicy = Annotated[dict[str, Any], StoredAs(Policy)]
StoredResult = Annotated[dict[str, Any], StoredAs(Result)]


class _Change(Resource):
    at: Stamp
    author: str | None
    cause: Cause
    model: str
    policy: StoredPolicy


class Revision(_Change):
    revision: int
    rule: dict[str, Any] = Field(exclude=True)
    result: StoredResult
    notices: list[str] = Field(
        default=[], description="What has become of the active revision since it was stored."
    )
    stated: bool = Field(
        default=True, description="False while nobody has stated a policy, and every part is held."
    )

    def with_notices(self, *notices: str) -> Self:
        return self.model_copy(update={"notices": [*self.notices, *notices]})


class RefusedPolicy(_Change):
    id: int
    revision: int = Field(description="The revision that stayed active.")
    refusal: Annotated[dict[str, Any], StoredAs(Refusal)]


class Preview(Resource, json_schema_serialization_defaults_required=True):
    """A revision that is not stored, and so has no number, time, author or cause."""

    revision: None = None
    at: None = None
    author: None = None
    cause: None = None
    model: str
    policy: Policy
    result: Result
    notices: list[str] = Field(default=[])
    stated: bool = True


class FrontierPoint(Resource):
    """Has either a result or a refusal."""

    value: float
    result: Result | None
    refusal: Refusal | None


class Frontier(Resource):
    points: list[FrontierPoint]


def preview_of(model: str, output: Solution | Forecast | Refusal) -> Preview:
    """What a PUT would answer. A refusal is raised, as it would be."""
    accepted = raise_if_refused(output)
    return Preview(model=model, policy=accepted.policy, result=accepted.result)


def frontier_of(values: list[float], outputs: Sequence[Solution | Forecast | Refusal]) -> Frontier:
    """A certified point stays as a PUT would give it; forecasts are made monotone."""
    forecasts = [each.result if isinstance(each, Forecast) else None for each in outputs]
    points = [
        FrontierPoint(value=value, result=None, refusal=output)
        if isinstance(output, Refusal)
        else FrontierPoint(value=value, result=forecast or output.result, refusal=None)
        for value, output, forecast in zip(
            values, outputs, monotone(values, forecasts), strict=True
        )
    ]
    return Frontier(points=points)
