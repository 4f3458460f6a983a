"""A line to play back, and a policy for it."""

import pandas as pd

from tests.plant import plant_parts

RUNNING = {
    "constraints": [{"rate": "error", "max": 0.05}],
    "guarantee": "running",
    "audit": 0.3,
}


def as_scores(table):
    """A fit on another model's scores takes no training."""
    crack = 1 / (1 + 2.72 ** (-4 * table["x1"]))
    return pd.DataFrame({"crack": crack, "ok": 1 - crack}).join(table[["press", "label"]])


def drifting_scores():
    """After 1,500 rows, press B turns wrong."""
    tables = plant_parts(1500, 0, "AB"), plant_parts(1500, 1, "AB", flipped="B")
    return as_scores(pd.concat(tables, ignore_index=True))
