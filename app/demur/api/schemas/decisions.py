"""The shapes of requests and decisions, for the OpenAPI document.

No prediction passes through these classes. Tests hold the routes to them.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from demur.api.schemas import Shape
from demur.api.schemas.outcomes import PresentOutcome
from demur.deciding.causes import Cause
from demur.model.scoring.scores import Criterion
from demur.tables.schema.context import MAX_NAME_LENGTH, MAX_NAMES, MAX_VALUE_LENGTH

Kind = Literal["label", "subset", "reject"]
Value = float | str | bool | None
ContextName = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
ContextValue = Annotated[str, Field(max_length=MAX_VALUE_LENGTH)] | float | bool | None


class PredictRequest(Shape):
    """`features` may be left out only beside an `image`."""

    model_config = ConfigDict(
        json_schema_extra={
            "if": {"required": ["features"]},
            "else": {"required": ["image"], "properties": {"image": {"type": "string"}}},
        }
    )

    features: dict[str, Value] | list[Value] = Field(
        default_factory=dict,
        description="Values by name, or in the model's column order. null is a missing value.",
    )
    image: str | None = Field(default=None, description="JPEG, PNG, BMP, TIFF or WebP, in base64.")
    ref: str | int | None = Field(
        default=None, description="The part's name. If it comes again, that is a retest."
    )
    reworked: bool | None = Field(default=None, description="To decide this `ref` afresh.")
    context: dict[ContextName, ContextValue] | None = Field(
        default=None,
        max_length=MAX_NAMES,
        description="Text that is logged and is no feature, such as the press.",
    )
    model: str | None = Field(default=None, description="Fail unless this model is active.")


class BatchRequest(Shape):
    items: list[PredictRequest]


class Uncertainty(Shape):
    """Each score is null if the model cannot give it."""

    confidence: float = Field(description="The top probability.")
    task_ambiguity: float | None = Field(description="The members' mean entropy, in nats.")
    model_uncertainty: float | None = Field(description="Their mutual information, in nats.")
    agreement: float | None = Field(description="The criterion `disagree_beta`.")
    fusion: float | None = Field(description="The criterion `fusion_beta`.")
    error_probability: float | None = Field(description="The learned rejector's estimate.")
    novelty: float | None = Field(description="The share of tune rows that are more ordinary.")


class CostedOption(Shape):
    decision: Kind
    classes: list[str]
    cost: float | None = Field(description="The Lagrangian cost: the rule takes the lowest.")


class Why(Shape):
    feature: str
    cause: Cause = Field(description="A value with no evidence, an unusual one, or one in doubt.")
    value: float | str | None
    usual: tuple[float | None, float | None] | None = Field(description="Null for a category.")
    towards: str | None = Field(description="In doubt: the class that it leaves open.")


class Decision(Shape):
    id: int
    ref: str | None
    context: dict[str, str] | None = Field(default=None, description="As it was sent, in text.")
    at: datetime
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
    audit_probability: float | None = Field(
        default=None, description="The chance that it had of that. Absent up to release 0.2.0."
    )
    hold: bool = Field(description="A person should look, and the part must not ship.")
    warnings: list[str]
    probabilities: dict[str, float]
    uncertainty: Uncertainty
    reworked: bool = Field(default=False, description="Only where the request said so.")
    retest_of: int | None = Field(default=None, description="An earlier decision on this part.")


class ExplainedDecision(Decision):
    """`criteria`, `options` and `why` come with `?explain=true`."""

    criteria: dict[Criterion, float | None] = Field(default_factory=dict)
    options: list[CostedOption] = Field(default_factory=list)
    why: list[Why] = Field(default_factory=list)


class BatchAnswer(Shape):
    """`rows` and `notices` come with a table in which rows were skipped or are in doubt."""

    decisions: list[ExplainedDecision]
    rows: list[int] = Field(
        default_factory=list, description="Each decision's row, as a spreadsheet numbers it."
    )
    notices: list[str] = Field(default_factory=list)


class KeptImage(Shape):
    media_type: str
    heat: list[list[float]] | None = Field(
        description="How odd each patch is, from 0 to 1, from the top row down."
    )


class ReferencePicture(Shape):
    decision: int | None = Field(description="Null for one from the fit.")
    image: str = Field(description="A small JPEG, as a data URL.")


class References(Shape):
    references: dict[str, list[ReferencePicture]]


class LoggedDecision(Decision):
    features: dict[str, Any] = Field(description="The values as they were sent, by name.")
    outcome: PresentOutcome | None = Field(description="The true class, once it is known.")
    why: list[Why] = Field(default_factory=list, description="The features that got it held.")
    image: KeptImage | None = Field(default=None, description="Null unless a picture is kept.")


class DecisionPage(Shape):
    decisions: list[Decision]
    next: int = Field(description="The last id scanned: the `after` of the next request.")
    ledger: str = Field(description="Changes if the database is replaced.")
    notices: list[str] = Field(default=[], description="If a restore has undone what was read.")
