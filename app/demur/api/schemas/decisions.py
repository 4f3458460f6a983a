"""The shapes of requests and decisions, for the OpenAPI document.

No prediction passes through these classes. Tests hold the routes to them.
"""

from typing import Annotated

from pydantic import ConfigDict, Field

from demur.api.schemas import Shape
from demur.deciding.fields import ExplainedDecision as ExplainedDecision
from demur.deciding.fields import Kind as Kind
from demur.tables.schema.context import MAX_NAME_LENGTH, MAX_NAMES, MAX_VALUE_LENGTH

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


class BatchAnswer(Shape):
    """`rows` and `notices` come with a table in which rows were skipped or are in doubt."""

    decisions: list[ExplainedDecision]
    rows: list[int] = Field(
        default_factory=list, description="Each decision's row, as a spreadsheet numbers it."
    )
    notices: list[str] = Field(default_factory=list)


class ReferencePicture(Shape):
    decision: int | None = Field(description="Null for one from the fit.")
    image: str = Field(description="A small JPEG, as a data URL.")


class References(Shape):
    references: dict[str, list[ReferencePicture]]
