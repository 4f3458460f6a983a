"""The shapes of revisions, refusals and scheduled changes."""

from typing import Annotated

from pydantic import Field

from demur.api.schemas import Shape
from demur.rules.policy.fields import Text
from demur.service.revisions.resources import Revision as Revision


class RollbackRequest(Shape):
    note: Annotated[Text, Field(max_length=2000)] | None = None
    learn: bool | None = Field(
        default=None, strict=True, description="False pauses learning, so that the model stays."
    )
    force: bool = Field(
        default=False, strict=True, description="Allow other features, column order or classes."
    )
