"""Large tables to draw small ones from, and the policies to try on each."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from demur.demos import inspection, three_classes

MADE_UP = {"inspection": inspection.sample, "three_classes": three_classes.sample}
REAL = ("dry_bean", "magic", "steel_plates", "wine_quality_white")
MADE_UP_ROWS = 20_000
REFERENCE_ROWS = 600
LARGE_CLASS = 0.1  # Of all rows.
REVIEW = 0.15


@dataclass(frozen=True)
class Population:
    name: str
    table: pd.DataFrame

    @classmethod
    def load(cls, name: str, folder: Path) -> "Population":
        if name in MADE_UP:
            table = MADE_UP[name](MADE_UP_ROWS).drop(columns="serial", errors="ignore")
        else:
            table = pd.read_csv(folder / f"{name}.csv.gz").drop_duplicates()
        table = table.astype({"label": str})
        return cls(name, table.reset_index(drop=True))

    def draw(self, rows: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A table of so many rows, and all the other rows."""
        order = np.random.default_rng(seed).permutation(len(self.table))
        return self.table.iloc[order[:rows]], self.table.iloc[order[rows:]]

    def policies(self) -> dict[str, dict[str, Any]]:
        """Limits that bind, set once from a random forest's errors, before any draw."""
        table, rest = self.draw(REFERENCE_ROWS, seed=10**6)
        forest = RandomForestClassifier(50, random_state=0)
        forest.fit(table.drop(columns="label"), table["label"])
        wrong = rest["label"] != forest.predict(rest.drop(columns="label"))
        shares = rest["label"].value_counts(normalize=True)
        by_class = wrong.groupby(rest["label"]).mean()[shares[shares >= LARGE_CLASS].index]
        error = {"rate": "error", "max": round(0.6 * wrong.mean(), 3)}
        hardest = {"class": by_class.idxmax(), "max": round(0.6 * by_class.max(), 3)}
        review = {"rate": "review", "max": REVIEW}
        return {
            "error": {"constraints": [error]},
            "error and class": {"constraints": [error, error | hardest], "costs": {"error": 1}},
            # A cheap reject makes the rule send all that it may to review.
            "review": {"constraints": [review], "costs": {"reject": 0.01}, "max_subset": 1},
        }
