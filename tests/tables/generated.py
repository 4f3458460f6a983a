"""Generated tables that several test modules use."""

import numpy as np
import pandas as pd
from scipy.special import softmax


def inspected_parts(rows=1500, seed=0):
    """Text cells: `serial` (to be ignored), two numbers, two categories, and the class `label`.

    `depth` and `supplier` have missing values.
    """
    rng = np.random.default_rng(seed)
    label = rng.choice(3, size=rows, p=[0.6, 0.25, 0.15])
    width = rng.normal(np.array([3.0, 4.2, 3.4])[label], 0.45)
    depth = rng.normal(np.array([0.2, 0.9, 1.6])[label], 0.35)
    shift = np.where(rng.random(rows) < np.array([0.3, 0.5, 0.8])[label], "night", "day")
    supplier = rng.choice(["north", "south", "east", ""], size=rows, p=[0.4, 0.3, 0.25, 0.05])
    return pd.DataFrame(
        {
            "serial": [f"P{number:05}" for number in range(rows)],
            "width": [f"{value:.3f}" for value in width],
            "depth": ["" if rng.random() < 0.05 else f"{value:.3f}" for value in depth],
            "shift": shift,
            "supplier": supplier,
            "label": np.array(["ok", "dent", "crack"])[label],
        }
    )


def scored_parts(rows=3000, members=("",), classes=("ok", "dent", "crack"), seed=0):
    """A network's probabilities, too sure of themselves, beside `label`; and the true ones."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(rows, len(classes))) * 2 + np.linspace(1, -1, len(classes))
    truth = softmax(logits, axis=1)
    labels = (truth.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    columns = {}
    for member in members:
        noise = rng.normal(size=logits.shape) * 0.5 if member else 0
        names = [f"{name}@{member}" if member else name for name in classes]
        columns |= zip(names, softmax(2.5 * logits + noise, axis=1).T, strict=True)
    table = pd.DataFrame({**columns, "label": np.array(classes)[labels]})
    return table, pd.DataFrame(truth, columns=list(classes))
