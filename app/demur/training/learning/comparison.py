"""Compares a trained model with its parent, on rows that trained neither."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from demur.arrays import Floats, Ints
from demur.model.model import Model
from demur.model.scoring.scores import Scores
from demur.tables.schema.features import UNSEEN


def brier_scores(posterior: Floats, labels: Ints) -> Floats:
    """(n,) the squared distance of each row's probabilities from its true class."""
    own = posterior[np.arange(len(labels)), labels]
    return np.asarray(np.square(posterior).sum(axis=1) - 2 * own + 1)


def score_as_parent(parent: Model, x: Floats, classes: Sequence[str]) -> tuple[Scores, Floats]:
    """For rows that are encoded for its successor: its scores, and its blend over `classes`."""
    known = np.array([len(each.categories) for each in parent.schema.features])
    is_category = np.array([each.kind == "category" for each in parent.schema.features])
    scores = parent.score(np.where(is_category & (x >= known), UNSEEN, x))
    posterior = np.zeros((len(x), len(classes)))
    for label, name in enumerate(parent.classes):
        if name in classes:
            posterior[:, classes.index(name)] = scores.posteriors["blend"][:, label]
    return scores, posterior


def compare_brier(parent: tuple[Scores, Floats], successor: Scores, labels: Ints) -> dict[str, Any]:
    """Their mean Brier scores. A model that finds a row novel is taken to know nothing of it."""

    def brier(scores: Scores, posterior: Floats) -> Floats:
        posterior = posterior.copy()
        if scores.novelty is not None:
            posterior[scores.novelty >= 1] = 1 / posterior.shape[1]
        if scores.uncovered is not None:
            posterior[scores.uncovered] = 1 / posterior.shape[1]
        return brier_scores(posterior, labels)

    before, after = brier(*parent), brier(successor, successor.posteriors["blend"])
    # The 1 is a made-up row on which they differ, so that a few rows never look certain.
    spread = float(np.sqrt(len(labels) * (after - before).var() + 1)) / len(labels)
    return {"before": float(before.mean()), "after": float(after.mean()), "standard_error": spread}
