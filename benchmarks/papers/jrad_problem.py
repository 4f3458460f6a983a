"""The problem of Jrad §4: its limits, its rates, and models of 200 rows a class."""

import numpy as np
import pandas as pd

from benchmarks.papers.solving import AS_WRITTEN, Json
from demur.arrays import Bools, Floats
from demur.demos import three_classes
from demur.demos.three_classes import CLASSES, TARGET
from demur.model.model import Model
from demur.model.scoring.scores import Scores
from demur.model.sources.mixtures import Densities, Mixtures
from demur.training.fitting import FitOptions, fit_model

FEATURES = ["x1", "x2"]
ROWS_A_CLASS = 200
MAX_ERROR = 0.05
BEFORE, AFTER = 0.03, 0.08  # The limit on P_I, on each side of t1.
RATES = ("cost", "P_E", "P_I", "balance")  # The last is P(E | w1) − ½·P(E | w2).


def policy(indecision: float) -> Json:
    third = [{"rate": "error", "class": "w1"}, {"rate": "error", "class": "w2", "weight": -0.5}]
    constraints = [
        {"rate": "error", "max": MAX_ERROR},
        {"rate": "indecision", "max": indecision},
        {"terms": third, "max": 0},
    ]
    return {"constraints": constraints, **AS_WRITTEN}


def training_table(seed: int) -> pd.DataFrame:
    return three_classes.sample(10 * ROWS_A_CLASS, seed).groupby(TARGET).head(ROWS_A_CLASS)


def fit(seed: int) -> Model:
    """A fifth of the table chooses the mixtures' sizes. The certify rows play no part."""
    certify = three_classes.sample(300, seed + 1_000_000)
    return fit_model(
        training_table(seed), TARGET, FitOptions(members=1, seed=seed), certify=certify
    )


def mixtures_at(model: Model, x: Floats) -> tuple[Mixtures, Floats]:
    """The model's mixtures, and the rows as they take them."""
    densities, scaler = model.scorer.source(Densities), model.scorer.scaler
    assert densities and scaler
    return densities.mixtures, scaler.standardise(x)


def mixture_scores(model: Model, x: Floats) -> Scores:
    """The mixtures' posterior alone, which is far quicker than every score."""
    mixtures, z = mixtures_at(model, x)
    return Scores({"mixture": mixtures.evaluate(z)[0]})


def one_hot(table: pd.DataFrame) -> Floats:
    return np.equal.outer(table[TARGET].to_numpy(), CLASSES).astype(np.float64)


def measure_rates(members: Bools, truth: Floats) -> Floats:
    """The four RATES, from their definitions and the default costs.

    members  (n, 3) the classes in each answer; none for a reject
    truth    (n, 3) each row's class, or its true posterior
    """
    sizes, held = members @ np.ones(3), truth * members
    missed = (sizes > 0) @ (truth - held)
    error, indecision = missed.sum() / len(truth), ((sizes == 2) @ held).sum() / len(truth)
    by_class = missed / truth.sum(axis=0)
    cost = error + indecision / 2 + np.mean(sizes == 0)
    return np.array([cost, error, indecision, by_class[0] - by_class[1] / 2])
