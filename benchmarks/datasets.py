"""The public data sets that benchmarks run on, and models fitted to them.

A set is a file NAME.csv.gz in a folder, with its class in the column `label`.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import demur
from demur.arrays import Floats, Ints
from demur.model.bundle.storage import load_bundle, save_bundle
from demur.model.model import Model
from demur.tables.reading.reader import read_table
from demur.training.fitting import FitOptions, fit_model
from demur.training.preparation import prepare_rows

TARGET = "label"
SUFFIX = ".csv.gz"


@dataclass(frozen=True)
class Dataset:
    """A set's rows as the model of one seed sees them, so that a peer can be given the same.

    x, labels             (n, d) and (n,), for every row of the file
    categorical           (d,) which columns of x hold category codes
    train, tune, certify  indices into x. Copies of a row are in none; `tune` and `certify` are in
                          the order of the model's evidence
    """

    name: str
    classes: tuple[str, ...]
    x: Floats
    labels: Ints
    categorical: list[bool]
    train: Ints
    tune: Ints
    certify: Ints


def dataset_names(folder: Path) -> list[str]:
    return sorted(path.name.removesuffix(SUFFIX) for path in folder.glob(f"*{SUFFIX}"))


def load_dataset(folder: Path, name: str, seed: int = 0) -> Dataset:
    """The set without repeated rows, split as `fit_dataset` splits it for this seed."""
    rows, split = prepare_rows(read_table(folder / f"{name}{SUFFIX}"), TARGET, _options(seed))
    rows = rows.with_categories_of(split.train)
    categorical = [feature.kind == "category" for feature in rows.schema.features]
    return Dataset(
        name, rows.classes, rows.x, rows.labels, categorical, split.train, split.tune, split.certify
    )


def fit_dataset(folder: Path, name: str, seed: int = 0, cache: Path | None = None) -> Model:
    """The default model of the set. `cache` keeps bundles until the data or the code changes."""
    path = folder / f"{name}{SUFFIX}"
    bundle = None if cache is None else cache / f"{name}-{seed}-{fingerprint(path)}"
    if bundle is not None and bundle.exists():
        return load_bundle(bundle)
    model = fit_model(read_table(path), TARGET, _options(seed))
    if bundle is not None:
        save_bundle(model, bundle)
    return model


def _options(seed: int) -> FitOptions:
    return FitOptions(seed=seed, deduplicate=True)


def fingerprint(data: Path) -> str:
    package = Path(demur.__file__).parent
    layers = ("tables", "model", "training")
    sources = sorted(path for layer in layers for path in (package / layer).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in (data, *sources))).hexdigest()[:8]
