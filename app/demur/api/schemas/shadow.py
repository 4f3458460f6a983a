"""The shapes of a shadow model, and of its comparison with the active one."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from demur.api.schemas import Shape
from demur.ledger.control.shadows import Status
from demur.rules.policy.fields import Text
from demur.rules.results.results import Result

ModelId = Annotated[str, Field(pattern="^[0-9a-f]{12}$", max_length=12)]


class PromotionRequest(Shape):
    model: ModelId | None = Field(default=None, description="Fail unless this is the shadow.")
    note: Annotated[Text, Field(max_length=2000)] | None = Field(
        default=None, description="By default, the one that the shadow was placed with."
    )
    force: bool = Field(
        default=False, strict=True, description="Allow other features, column order or classes."
    )


class PlacedShadow(Shape):
    model: str
    at: datetime = Field(description="When it was placed.")
    after_decision: int = Field(description="The last decision before then.")
    note: str | None


class PastShadow(PlacedShadow):
    status: Status
    ended_at: datetime | None
    ended_by: str | None
    revision: int | None = Field(description="The one that made it active.")


class ShadowHistory(Shape):
    shadows: list[PastShadow] = Field(description="Newest first. Only the first can be watching.")


class Estimate(Shape):
    value: float
    interval: tuple[float, float] = Field(description="95%, for a single look at these rows.")
    rows: int


class PairedRate(Shape):
    """A rate that no row bears on is null."""

    active: Estimate | None
    shadow: Estimate | None
    difference: Estimate | None = Field(description="The shadow's less the active one's, paired.")
    lower: Literal["active", "shadow"] | None = Field(
        description="Whose rate is the lower; null while the difference's interval holds 0."
    )


class PairedLimit(PairedRate):
    name: str
    says: str
    constraint: int | None = Field(default=None, description="Under `per` or `where`: its place.")
    max: float
    contradicted: bool = Field(description="The shadow's whole interval is over the limit.")


class BriefAnswer(Shape):
    decision: Literal["label", "subset", "reject"]
    classes: list[str]


class Disagreement(Shape):
    id: int
    ref: str | None
    audit: bool
    truth: str | None = Field(alias="class", description="Its outcome, if it has one.")
    active: BriefAnswer
    shadow: BriefAnswer


class ShadowRefusal(Shape):
    code: str
    detail: str


class ShadowReport(PlacedShadow):
    active_model: str
    revision: int = Field(description="The active one, whose policy both rules were solved for.")
    result: Result | None = Field(description="What the shadow's rule does on its held-out rows.")
    refusal: ShadowRefusal | None = Field(
        description="Why the shadow cannot keep the policy. Nothing is compared then."
    )
    differences: list[str] = Field(description="What a promotion would need `force` for.")
    decisions: int = Field(
        description="The latest, on which all that needs no outcome is measured."
    )
    audits: int = Field(description="The latest that have an outcome, for the other rates.")
    awaited: int = Field(description="The audits that have none yet.")
    limits: list[PairedLimit]
    error: PairedRate | None = Field(description="The share of all parts that get a wrong answer.")
    held: PairedRate | None = Field(description="The share that get no label. Audits add to it.")
    disagreeing: int = Field(description="The `decisions` that the two answer differently.")
    only_active_wrong: int = Field(description="The `audits` that only the active rule gets wrong.")
    only_shadow_wrong: int
    disagreements: list[Disagreement] = Field(description="Newest first, up to `limit`.")
    notices: list[str] = Field(description="What is left out, and what may mislead.")
