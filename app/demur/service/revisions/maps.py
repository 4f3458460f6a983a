"""Maps of what a policy would decide, for a model of two features."""

from typing import Literal

import numpy as np
from pydantic import Field

from demur.errors import InvalidInput
from demur.model.model import Model
from demur.model.plane import MOST_CATEGORIES, axis, first_segment, has_plane, points
from demur.model.scoring.scores import Criterion, Scores
from demur.rules.policy.policy import Policy
from demur.rules.results.results import raise_if_refused
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import KINDS
from demur.service.active import Active
from demur.service.revisions.solver import Solver
from demur.shapes import Resource

_MOST_CELLS, _MOST_PROBABILITIES = 160, 250_000


class MapAxis(Resource):
    name: str
    min: float
    max: float
    categories: list[str] = Field(description="At 0, 1, 2 and so on; none for a number.")


class MapAnswer(Resource):
    decision: Literal["label", "subset", "reject"]
    classes: list[str]
    reason: Literal["uncertain", "novel"] | None


class DecisionMap(Resource):
    model: str
    context: dict[str, str] | None = Field(
        default=None, description="The segment that is shown, if the policy tells them apart."
    )
    axes: list[MapAxis] = Field(description="Across, and up.")
    answers: list[MapAnswer]
    cells: list[list[int]] = Field(description="Indices into `answers`, from the bottom row up.")


class Mapper:
    """Scores the plane once for each model, so that a map costs little more than its solve."""

    def __init__(self, active: Active, solver: Solver) -> None:
        self._active, self._solver = active, solver
        self._scored: tuple[tuple[str, tuple[Criterion, ...]], Scores] | None = None

    def forecast(self, policy: Policy) -> DecisionMap:
        """It blocks, and reads no certify row."""
        model = self._active.refresh().model
        if not has_plane(model):
            raise InvalidInput("Only a model that was fitted on exactly two features has a map.")
        rule = raise_if_refused(self._solver.forecast(model, policy)).rule
        cells = min(_MOST_CELLS, int((_MOST_PROBABILITIES / len(model.classes)) ** 0.5))
        answers = decide(rule, self._scores(model, rule.criteria, cells))
        described = np.column_stack([answers.kind, answers.novel, answers.members]).astype(np.uint8)
        distinct, indices = np.unique(described, axis=0, return_inverse=True)
        return DecisionMap(
            model=model.id,
            context=rule.segments.first or None,
            axes=[_describe_axis(model, column) for column in (0, 1)],
            answers=[_describe_answer(model, *each) for each in distinct.tolist()],
            cells=indices.reshape(cells, cells).tolist(),
        )

    def _scores(self, model: Model, criteria: tuple[Criterion, ...], cells: int) -> Scores:
        scored = self._scored
        if scored is None or scored[0] != (model.id, criteria):
            x = points(model, *np.meshgrid(axis(model, 0, cells), axis(model, 1, cells)))
            scores = model.score(x, criteria, first_segment(model, len(x)))
            scored = self._scored = (model.id, criteria), scores
        return scored[1]


def _describe_axis(model: Model, column: int) -> MapAxis:
    feature, (low, high) = model.schema.features[column], axis(model, column, 2).tolist()
    categories = feature.categories[:MOST_CATEGORIES]
    return MapAxis(name=feature.name, min=low, max=high, categories=list(categories))


def _describe_answer(model: Model, kind: int, novel: int, *members: int) -> MapAnswer:
    classes = [name for name, is_in in zip(model.classes, members, strict=True) if is_in]
    if classes:
        return MapAnswer(
            decision="label" if KINDS[kind] == "label" else "subset", classes=classes, reason=None
        )
    return MapAnswer(decision="reject", classes=[], reason="novel" if novel else "uncertain")
