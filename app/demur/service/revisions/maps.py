"""Maps of what a policy would decide, for a model of two features."""

from typing import Any

import numpy as np

from demur.errors import InvalidInput
from demur.model.model import Model
from demur.model.plane import MOST_CATEGORIES, axis, first_segment, has_plane, points
from demur.model.scoring.scores import Criterion, Scores
from demur.rules.policy.policy import Policy
from demur.rules.results.results import raise_if_refused
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import KINDS
from demur.service.active import Active
from demur.service.revisions.policies import Policies

_MOST_CELLS, _MOST_PROBABILITIES = 160, 250_000


class Mapper:
    """Scores the plane once for each model, so that a map costs little more than its solve."""

    def __init__(self, active: Active, policies: Policies) -> None:
        self._active, self._policies = active, policies
        self._scored: tuple[tuple[str, tuple[Criterion, ...]], Scores] | None = None

    def forecast(self, policy: Policy) -> dict[str, Any]:
        """The body of POST /constraints/map. It blocks, and reads no certify row."""
        model = self._active.refresh().model
        if not has_plane(model):
            raise InvalidInput("Only a model that was fitted on exactly two features has a map.")
        rule = raise_if_refused(self._policies.forecast(model, policy)).sketch
        cells = min(_MOST_CELLS, int((_MOST_PROBABILITIES / len(model.classes)) ** 0.5))
        answers = decide(rule, self._scores(model, rule.criteria, cells))
        described = np.column_stack([answers.kind, answers.novel, answers.members]).astype(np.uint8)
        distinct, indices = np.unique(described, axis=0, return_inverse=True)
        return {
            "model": model.id,
            "context": rule.segments.first or None,
            "axes": [_describe_axis(model, column) for column in (0, 1)],
            "answers": [_describe_answer(model, *each) for each in distinct.tolist()],
            "cells": indices.reshape(cells, cells).tolist(),
        }

    def _scores(self, model: Model, criteria: tuple[Criterion, ...], cells: int) -> Scores:
        scored = self._scored
        if scored is None or scored[0] != (model.id, criteria):
            x = points(model, *np.meshgrid(axis(model, 0, cells), axis(model, 1, cells)))
            scores = model.score(x, criteria, first_segment(model, len(x)))
            scored = self._scored = (model.id, criteria), scores
        return scored[1]


def _describe_axis(model: Model, column: int) -> dict[str, Any]:
    feature, (low, high) = model.schema.features[column], axis(model, column, 2).tolist()
    categories = feature.categories[:MOST_CATEGORIES]
    return {"name": feature.name, "min": low, "max": high, "categories": categories}


def _describe_answer(model: Model, kind: int, novel: int, *members: int) -> dict[str, Any]:
    classes = [name for name, is_in in zip(model.classes, members, strict=True) if is_in]
    reason = None if classes else "novel" if novel else "uncertain"
    return {"decision": KINDS[kind], "classes": classes, "reason": reason}
