"""What a solve returns: a solution or a refusal. Only misuse and a time-out raise."""

from dataclasses import dataclass
from typing import Literal

from pydantic import ConfigDict, Field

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
    bound: float | None = Field(description="The upper confidence bound, if certified.")
    rows: int = Field(description="The rows behind `observed`; lots, for a grouped model.")
    multiplier: float | None = Field(description="Its Lagrange multiplier; null for a criterion.")


class Result(Document):
    """What a rule does on held-out rows."""

    cost: float
    shares: Shares
    error: float = Field(description="The share of all rows that get a wrong answer.")
    workload: float = Field(description="The share that people will see, audits included.")
    constraints: list[ConstraintResult]
    measured_on: Literal["certify", "tune"] = Field(description="`tune` marks a mere forecast.")
    doubtful: bool = Field(description="Marks a forecast whose certificate will probably fail.")
    expected_cost: float = Field(description="The mean cost under the posterior.")
    threshold: float | None = Field(description="Rows whose criterion is lower are rejected.")
    solve_ms: float
    warnings: list[str]


class Refusal(Document):
    """Why a well-formed policy gets no rule, and what would."""

    model_config = ConfigDict(validate_by_name=True)

    code: Literal["infeasible", "insufficient_data"]
    detail: str
    conflict: list[str] = Field(description="The names of the constraints at fault.")
    of: str | list[str] | None = Field(
        None, alias="class", description="The class that is short of rows; null for all rows."
    )
    rows_have: int | None = None
    rows_needed: int | None = Field(None, description="In all; null if no number would do.")
    table_rows_needed: int | None = Field(None, description="A table that would yield as many.")
    unit: Literal["rows", "lots"] = Field("rows", description="What the certify counts count.")
    tightest_limit: float | None = Field(None, description="The least that today's rows can show.")
    nearest: Policy | None = Field(None, description="A policy that would be accepted.")


@dataclass(frozen=True)
class Solution:
    """A rule that keeps `policy`. A forecast has no rule, so that it cannot be served.

    sketch  a forecast's guess at the rule. It is unchecked, and is only ever drawn
    """

    policy: Policy
    rule: Rule | None
    result: Result
    sketch: Rule | None = None
