"""The types of a decision's fields, for the OpenAPI document and for tables' columns.

Only an explanation passes through its class, since that is slow. Tests hold the routes to the rest.
"""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from demur.deciding.causes import Why
from demur.model.scoring.scores import Criterion
from demur.shapes import Resource, Stamp
from demur.tables.writing import Layout

Kind = Literal["label", "subset", "reject"]


class Uncertainty(Resource):
    """Each score is null if the model cannot give it."""

    confidence: float = Field(description="The top probability.")
    task_ambiguity: float | None = Field(description="The members' mean entropy, in nats.")
    model_uncertainty: float | None = Field(description="Their mutual information, in nats.")
    agreement: float | None = Field(description="The criterion `disagree_beta`.")
    fusion: float | None = Field(description="The criterion `fusion_beta`.")
    error_probability: float | None = Field(description="The learned rejector's estimate.")
    novelty: float | None = Field(description="The share of tune rows that are more ordinary.")


class CostedOption(Resource):
    decision: Kind
    classes: list[str]
    cost: float | None = Field(description="The Lagrangian cost: the rule takes the lowest.")


class Decision(Resource):
    id: int
    ref: str | None
    context: dict[str, str] | None = Field(default=None, description="As it was sent, in text.")
    at: Stamp
    revision: int
    step: int = Field(default=0, description="Counts what the line has changed by itself.")
    model: str
    decision: Kind
    label: str | None
    classes: list[str] = Field(description="The label, or the subset by falling probability.")
    rejected: bool = Field(description='"Not answered". It never means "scrap".')
    reason: (
        Literal["uncertain", "novel", "screening", "no_policy", "stuck", "retest", "old_rule"]
        | None
    )
    audit: bool = Field(description="Drawn at random for inspection.")
    audit_probability: float = Field(default=0.0, description="The chance that it had of that.")
    hold: bool = Field(description="A person should look, and the part must not ship.")
    warnings: list[str]
    probabilities: dict[str, float]
    uncertainty: Uncertainty
    reworked: bool = Field(default=False, description="Only where the request said so.")
    retest_of: int | None = Field(default=None, description="An earlier decision on this part.")


class Explanation(Resource):
    criteria: dict[Criterion, float | None] = Field(default_factory=dict)
    options: list[CostedOption] = Field(default_factory=list)
    why: list[Why] = Field(default_factory=list)


class ExplainedDecision(Explanation, Decision):
    """`criteria`, `options` and `why` come with `?explain=true`."""


UNCERTAINTIES = tuple(Uncertainty.model_fields)


def decision_layout(classes: Sequence[str]) -> Layout:
    """The fields of a decision that is not logged, in the order of a table's columns."""
    return {
        "model": "text",
        "decision": "text",
        "label": "text",
        "classes": "texts",
        "rejected": "flag",
        "reason": "text",
        "hold": "flag",
        "warnings": "texts",
        "probabilities": dict.fromkeys(classes, "number"),
        "uncertainty": dict.fromkeys(UNCERTAINTIES, "number"),
    }
