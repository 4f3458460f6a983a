"""Real lines that drift: three streams in time order, and dry beans under a rising gain.

DATA_DIR holds dry_bean.csv.gz, and the streams as streams/NAME.csv.gz.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.datasets import SUFFIX, TARGET, fingerprint
from benchmarks.monitoring.drift import FITTED, GAIN, HEALTHY, LIMIT, RISING, drifts
from demur.arrays import Floats, Ints
from demur.model.bundle.storage import load_bundle, save_bundle
from demur.model.model import Model
from demur.training.fitting import fit_model

FIRST_ROWS = 2_000
LIMITS = {"noaa_weather": 0.08, "elec2": 0.08, "occupancy": 0.01}


@dataclass(frozen=True, eq=False)
class Stream:
    """A `table` to fit, and the `parts` that follow it, in order. Both have the column `label`.

    limit    on the error
    novelty  the policy's gate
    source   the file of the table. Streams of one source share a model
    """

    name: str
    table: pd.DataFrame
    parts: pd.DataFrame
    limit: float
    novelty: float
    source: Path

    def fit(self, cache: Path | None = None) -> Model:
        """The default model. `cache` keeps bundles until the data or the code changes."""
        stem = self.source.name.removesuffix(SUFFIX)
        bundle = cache and cache / f"{stem}-first-{len(self.table)}-{fingerprint(self.source)}"
        if bundle and bundle.exists():
            return load_bundle(bundle)
        model = fit_model(self.table, TARGET)
        if bundle:
            save_bundle(model, bundle)
        return model

    def encoded(self, model: Model) -> tuple[Floats, Ints]:
        """The parts as rows (n, d) for `model.score`, and their true classes (n,)."""
        x = self.parts[list(model.schema.names)].to_numpy(np.float64)
        return x, np.array([model.classes.index(str(each)) for each in self.parts[TARGET]])


def load_streams(folder: Path) -> list[Stream]:
    return [*recorded_streams(folder), *bean_drifts(folder)]


def recorded_streams(folder: Path) -> Iterator[Stream]:
    for name, limit in LIMITS.items():
        source = folder / "streams" / f"{name}{SUFFIX}"
        rows = pd.read_csv(source).drop(columns="date", errors="ignore")
        yield Stream(name, rows.iloc[:FIRST_ROWS], rows.iloc[FIRST_ROWS:], limit, 0.005, source)


def bean_drifts(folder: Path, gain: float = GAIN) -> Iterator[Stream]:
    """The monitor's drifts: healthy beans, then a gain that rises, and stays to the end."""
    source = folder / f"dry_bean{SUFFIX}"
    rows = pd.read_csv(source).drop_duplicates().sample(frac=1, random_state=0)
    table, beans = rows.iloc[:FITTED], rows.iloc[FITTED:]
    gains = np.interp(np.arange(len(beans)), [HEALTHY, HEALTHY + RISING - 1], [1, gain])
    for drift in drifts(tuple(table.columns.drop(TARGET))):
        scaled = {name: beans[name] * gains**power for name, power in drift.powers.items()}
        parts = beans.assign(**scaled)
        yield Stream(f"dry bean: {drift.name}", table, parts, LIMIT, drift.novelty, source)
