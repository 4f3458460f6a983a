"""The shapes of a line's learning."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from demur.api.schemas import Shape


class Refit(Shape):
    at: datetime
    result: Literal["applied", "refused", "skipped", "failed"]
    detail: str


class LearnedModel(Shape):
    parent: str = Field(description="The model that it replaced.")
    outcomes: int = Field(description="The line's inspected parts that it had to choose from.")
    last_decision: int
    memory: int | None = Field(description="The newest rows that counted in full. Null for all.")
    new_classes: list[str]
    compared: int = Field(description="The newest parts that neither model was trained on.")
    before: float | None = Field(description="The parent's Brier score on those. Lower is better.")
    after: float | None = Field(description="Its own.")


class LearningReport(Shape):
    state: Literal["off", "waiting", "training", "failing", "no_trainer"]
    status: str = Field(description="The state in plain words.")
    can_learn: bool = Field(description="Whether the active model allows `learn`.")
    trainer_seen: datetime | None = Field(description="When a replica that can train last was up.")
    new_outcomes: int | None = Field(description="Since the last refit. Null while it is off.")
    needed: int | None = Field(description="How many of those make the next one due, as of now.")
    latest: Refit | None
    model: LearnedModel | None = Field(description="If the line trained the active model.")
