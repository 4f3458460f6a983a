"""What a solve returns: a solution, a forecast or a refusal. Only misuse and a time-out raise."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeVar

from pydantic import ConfigDict, Field

from demur.errors import PolicyRefused
from demur.rules.policy.constraint import Guarantee
from demur.rules.policy.fields import Document
from demur.rules.policy.policy import Policy
from demur.rules.rule.rule import Rule


class Shares(Document):
    """The share of rows that get each kind of answer."""

    label: float
    subset: float
    reject: float


class ConstraintResult(Document):
    """How one constraint fares. A rate with no rows behind it is null."""

    name: str
    says: str = Field(description="The constraint in plain words.")
    max: float
    guarantee: Guarantee
    expected: float | None = Field(description="The rate under the posterior.")
    observed: float | None = Field(description="The rate on the rows of `measured_on`.")
    bound: float | None = Field(description="The upper confidence bound, if the limit is tested.")
    rows: int = Field(description="The rows behind `observed`; lots, for a grouped model.")
    multiplier: float | None = Field(description="Its Lagrange multiplier; null for a criterion.")
    constraint: int | None = Field(
        default=None,
        description="Under `per` or `where`: its place among the policy's constraints.",
    )
    segment: dict[str, list[str]] | None = Field(
        default=None, description="By column, the values that it is on. Empty for unknown ones."
    )
    allowance: float | None = Field(
        default=None, description="If running: the faults by which the line may exceed the limit."
    )
    allowance_parts: int | None = Field(
        default=None, description="The parts after which that is a tenth of what the limit allows."
    )
    suspended: bool = Field(
        default=False, description="Its test does not apply while a running limit moves the rule."
    )
    contradicted: bool = Field(
        default=False, description="The line's audits show this rule over this limit."
    )

    def with_allowance(self, allowance: float) -> Self:
        """A running limit, with the allowance that its account has come to since the solve."""
        parts = self.allowance_parts
        if parts and self.allowance:
            parts = round(parts * allowance / self.allowance)
        return self.model_copy(update={"allowance": allowance, "allowance_parts": parts})


class Interval(Document):
    """From `low` to `high`."""

    low: float
    high: float


class ForecastRange(Document):
    """Where each figure should fall about nine times in ten, if the policy is accepted."""

    cost: Interval
    error: Interval
    workload: Interval


class DroppedLimit(Document):
    """A limit that the policy before had."""

    name: str
    says: str


class Result(Document):
    """What a rule does on held-out rows."""

    cost: float
    shares: Shares
    error: float = Field(description="The share of all rows that get a wrong answer.")
    workload: float = Field(description="The share that people will see, audits included.")
    constraints: list[ConstraintResult]
    measured_on: Literal["certify", "folds", "tune"] = Field(
        description="`tune` marks a mere forecast, and `folds` rows that were scored out of fold."
    )
    doubtful: bool = Field(description="Marks a forecast whose certificate will probably fail.")
    range: ForecastRange | None = Field(default=None, description="Null except in a forecast.")
    expected_cost: float = Field(description="The mean cost under the posterior.")
    threshold: float | None = Field(description="Rows whose criterion is lower are rejected.")
    solve_ms: float
    warnings: list[str]
    dropped: list[DroppedLimit] = Field(
        default=[], description="The limits of the policy that it replaces, which this one lacks."
    )
    caveats: list[str] = Field(
        default=[], description="What may void its tested limits, and only you can judge."
    )


class LimitPlace(Document):
    constraint: int
    segment: dict[str, list[str]] | None


class Refusal(Document):
    """Why a well-formed policy gets no rule, and what would."""

    model_config = ConfigDict(validate_by_name=True)

    code: Literal["infeasible", "insufficient_data", "worse_model"]
    detail: str
    conflict: list[str] = Field(description="The names of the constraints at fault.")
    at_fault: list[LimitPlace] = Field(default=[], description="Where each is in the policy.")
    of: str | list[str] | None = Field(
        None, alias="class", description="The class that is short of rows; null for all rows."
    )
    rows_have: int | None = None
    rows_needed: int | None = Field(None, description="In all; null if no number would do.")
    table_rows_needed: int | None = Field(None, description="A table that would yield as many.")
    audits_have: int | None = Field(None, description="The answered audits of a recalibration.")
    audits_needed: int | None = Field(None, description="About how many it takes, in all.")
    unit: Literal["rows", "lots"] = Field("rows", description="What the certify counts count.")
    tightest_limit: float | None = Field(None, description="The least that today's rows can show.")
    undecided: bool = Field(
        False, description="The rows cannot tell whether the limits are within the model's reach."
    )
    nearest: Policy | None = Field(None, description="The same policy, with looser limits.")
    nearest_tested: bool = Field(
        False, description="`nearest` passed its test, and will be accepted. A forecast tests none."
    )

    def adding(self, sentence: str, **fields: Any) -> Self:
        """With one more sentence, and the fields that go with it."""
        return self.model_copy(update={"detail": f"{self.detail} {sentence}", **fields})

    def as_error(self) -> PolicyRefused:
        return PolicyRefused(**self.model_dump(mode="json"))


@dataclass(frozen=True)
class Accepted:
    """A policy that was not refused, with its rule."""

    policy: Policy
    rule: Rule
    result: Result

    def with_result(self, **changes: Any) -> Self:
        return replace(self, result=self.result.model_copy(update=changes))


class Solution(Accepted):
    """A rule that keeps `policy`."""


class Forecast(Accepted):
    """An estimate from the tune rows. Its rule is untested, so it may be drawn but never served."""


A = TypeVar("A", bound=Accepted)


def raise_if_refused(output: A | Refusal) -> A:
    """The solution or forecast. A refusal becomes a `PolicyRefused`."""
    if isinstance(output, Refusal):
        raise output.as_error()
    return output
