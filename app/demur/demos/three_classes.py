"""Three overlapping classes in the plane, of three Gaussians each, after Jrad §4.

The densities are known, so the best rule for any limits is too.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from demur.arrays import Floats
from demur.model.sources.mixtures import Mixtures

CLASSES = ("w1", "w2", "w3")
TARGET = "label"


def parameters() -> dict[str, Any]:
    """The densities of `classes`, the `bayes_error`, and the `optima` under several limits."""
    problem: dict[str, Any] = json.loads((files("demur.demos") / "three_classes.json").read_bytes())
    return problem


def sample(rows: int, seed: int = 0) -> pd.DataFrame:
    """Independent rows, with the columns x1, x2 and label."""
    truth, rng = _truth(), np.random.default_rng(seed)
    components = rng.choice(len(truth.weights), size=rows, p=truth.weights)
    noise = np.linalg.cholesky(truth.covariances)[components] @ rng.standard_normal((rows, 2, 1))
    x = truth.means[components] + noise[:, :, 0]
    labels = np.repeat(CLASSES, truth.sizes)[components]
    return pd.DataFrame({"x1": x[:, 0], "x2": x[:, 1], TARGET: labels})


def true_posterior(x: Floats) -> Floats:
    """(n, 2) → (n, 3)."""
    return _truth().evaluate(np.asarray(x, dtype=np.float64))[0]


@cache
def _truth() -> Mixtures:
    classes = parameters()["classes"]
    return Mixtures(
        sizes=np.array([len(each["weights"]) for each in classes]),
        weights=np.concatenate([each["prior"] * np.array(each["weights"]) for each in classes]),
        means=np.concatenate([each["means"] for each in classes]),
        covariances=np.concatenate([each["covariances"] for each in classes]),
        floors=np.zeros((len(classes), 2, 2)),
    )
