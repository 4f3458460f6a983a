"""What a recalibration is asked for, and what it answers."""

from typing import Annotated, Any, Literal

from pydantic import Field

from demur.ledger.times import Moment
from demur.rules.policy.policy import Policy
from demur.service.models.comparison import RuleComparison
from demur.service.models.deploying import Note
from demur.service.revisions.resources import StoredPolicy, StoredResult
from demur.shapes import Resource, Shape, Stamp


class RecalibrationRequest(Shape):
    since: Moment | None = Field(
        default=None, description="Use the audits made from then on: when the line changed."
    )
    dry_run: bool = Field(default=False, strict=True, description="Answer, and change nothing.")
    retrain: bool = Field(
        default=False, strict=True, description="Train the networks and the trees again too."
    )
    apply: Annotated[str, Field(pattern="^[0-9a-f]{16}$")] | None = Field(
        default=None, description="A `dry_run_id`: apply the model and the rule that it showed."
    )
    policy: Policy | None = Field(default=None, description="In place of the active one.")
    note: Note | None = None
    skip_overdue: bool = Field(
        default=False, strict=True, description="Take it that overdue audits were lost at random."
    )

    @property
    def fitting(self) -> dict[str, Any]:
        """As JSON, the options that shape the model."""
        since = self.since and self.since.isoformat()
        return {"since": since, "skip_overdue": self.skip_overdue, "retrain": self.retrain}


class Recalibration(Resource):
    ancestors: list[str] = Field(description="The models that this one came from, the latest last.")
    retrained: bool = False
    first_decision: int
    last_decision: int
    rows: dict[Literal["adapt", "tune", "certify"], int] = Field(description="Audits, by use.")
    before: dict[str, float] = Field(description="The old blend's quality on the certify rows.")
    after: dict[str, float] = Field(description="The new one's.")
    warnings: list[str]


class Recalibrated(Resource, json_schema_serialization_defaults_required=True):
    """A revision. After a dry run it has no number, time, author or cause."""

    revision: int | None = None
    at: Stamp | None = None
    author: str | None = None
    cause: Literal["recalibrate"] | None = None
    model: str
    policy: StoredPolicy
    result: StoredResult
    recalibration: Recalibration
    dry_run_id: str | None = Field(description="The dry run that was made, or that was applied.")
    from_dry_run: bool = Field(
        default=False, description="The model and the rule are those that it showed."
    )
    comparison: RuleComparison | None = Field(default=None, description="Only in a dry run.")
    notices: list[str] = Field(default=[])
    stated: bool = Field(default=True, description="False while nobody has stated a policy.")
