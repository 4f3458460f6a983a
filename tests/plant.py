"""A made-up plant of three presses, of which C is the hardest to judge."""

import numpy as np
import pandas as pd

CLASSES = np.array(["ok", "crack"])


def plant_parts(rows, seed, presses="ABC", flipped=""):
    """On the presses in `flipped`, cracks look good and good parts look cracked."""
    rng = np.random.default_rng(seed)
    press, is_crack = rng.choice(list(presses), rows), rng.random(rows) < 0.4
    gap = np.where(press == "C", 2.0, 4.0) * np.where(np.isin(press, list(flipped)), -1, 1)
    x1, x2 = rng.standard_normal((2, rows))
    columns = {"x1": x1 + gap * (is_crack - 0.5), "x2": x2, "press": press}
    return pd.DataFrame(columns | {"label": CLASSES[is_crack.astype(int)]})
