"""Trains the gradient-boosted trees."""

from collections.abc import Callable

import lightgbm
import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.sources.booster import END_OF_TREES
from demur.model.sources.trees import Trees

TREE_BUDGET = 3_000  # A round adds a tree for each class, and serving pays for every tree.
MIN_ROUNDS, MAX_ROUNDS = 20, 600
PATIENCE = 25
SMALL_TABLE = 1_000_000  # Cells. Below this, threads spend more time waiting than they save.
MIN_GAIN = 1e-4


def train_trees(
    train: tuple[Floats, Ints],
    tune: tuple[Floats, Ints],
    numeric: Bools,
    classes: int,
    seed: int,
    progress: Callable[[float], None],
) -> Trees:
    """Boost on (x, labels) until the log loss on the tune rows stops falling."""
    rounds = (
        MAX_ROUNDS if classes == 2 else min(MAX_ROUNDS, max(MIN_ROUNDS, TREE_BUDGET // classes))
    )
    objective: dict[str, str | int] = (
        {"objective": "binary"}
        if classes == 2
        else {"objective": "multiclass", "num_class": classes}
    )
    parameters = {
        **objective,
        "learning_rate": 0.09 if classes == 2 else 0.15,
        "num_leaves": 20,
        "min_data_in_leaf": int(np.clip(len(train[1]) // (4 * classes), 2, 20)),
        # At its default of 100, a small table's categories could never be split.
        "min_data_per_group": int(np.clip(len(train[1]) // 40, 2, 100)),
        "feature_fraction_bynode": 0.4 if len(numeric) > 4 else 1.0,
        "lambda_l2": 0.1,
        "max_delta_step": 4.0,  # Newton steps for a rare class are otherwise huge.
        "num_threads": 1 if train[0].size < SMALL_TABLE else 0,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    rows = lightgbm.Dataset(*train, categorical_feature=np.flatnonzero(~numeric).tolist())
    booster = lightgbm.train(
        parameters,
        rows,
        rounds,
        valid_sets=[rows.create_valid(*tune)],
        callbacks=[
            lightgbm.early_stopping(PATIENCE, verbose=False, min_delta=MIN_GAIN),
            lambda state: progress((state.iteration + 1) / rounds),
        ],
    )
    # What follows the trees is a record of the settings, which scoring does not need.
    return Trees(booster.model_to_string().partition(END_OF_TREES)[0] + END_OF_TREES)
