"""From a table to a model: split, train, calibrate on the tune rows, score the held-out rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from demur.arrays import Bools, Floats, Ints
from demur.errors import DemurError
from demur.model.bundle.manifest import build_model
from demur.model.evidence import Evidence
from demur.model.model import Model
from demur.model.scoring.scorer import FoldScorer, Scorer
from demur.model.sources.booster import load_library
from demur.model.sources.external import ExternalScores
from demur.model.sources.networks import Networks
from demur.model.sources.protocol import Source
from demur.tables.labelled.rows import LabelledTable
from demur.tables.reading.reader import notices_of
from demur.tables.schema.features import Schema
from demur.training.calibration import calibrate_scorer
from demur.training.checks.table_warnings import find_cautions
from demur.training.coverage import fit_coverage
from demur.training.held_out import first_table_file, gather_evidence, repeats_file
from demur.training.options import DEFAULTS, MAX_SEED, FitOptions, Progress, no_progress
from demur.training.preparation import prepare_rows
from demur.training.sources.densities import fit_densities
from demur.training.sources.forests import grow_forest
from demur.training.sources.inputs import fit_inputs
from demur.training.sources.scaling import fit_scaler, widen_constants
from demur.training.splits.folding import with_unseen_categories
from demur.training.splits.splitting import Split
from demur.version import __version__

__all__ = ["FitOptions", "fit_model", "train_scorer"]

UNSEEN_CLASS_ROWS = 0.5  # What a class with a column of scores but no tune row counts for.


def fit_model(
    table: pd.DataFrame,
    target: str,
    options: FitOptions = DEFAULTS,
    *,
    certify: pd.DataFrame | None = None,
    progress: Progress | None = None,
) -> Model:
    """Fit a model of the column `target`. On one machine, one seed gives one model.

    Cells may be text, as `read_table` gives them, or typed. `certify` holds the certify rows, if
    they are not to be split from the table.
    """
    if not options.scores:
        require_torch()
    rows, split = prepare_rows(table, target, options, certify=certify)
    notices = notices_of(table)
    if certify is not None:
        notices += [f"In the certify file: {notice}" for notice in notices_of(certify)]
    return fit_rows(rows, split, options, notices, progress or no_progress)


def require_torch() -> None:
    if find_spec("torch") is None:
        raise DemurError(
            'Fitting needs PyTorch, which is not installed. Run: pip install "demur[train]"'
        )


def fit_rows(
    rows: LabelledTable,
    split: Split,
    options: FitOptions,
    notices: Sequence[str],
    report: Progress,
    facts: Mapping[str, Any] | None = None,
    more_files: Callable[[Evidence], dict[str, bytes]] = lambda evidence: {},
) -> Model:
    """`facts` go into the card, and `more_files` into the bundle."""
    provenance = {
        **(facts or {}),
        "target": rows.target,
        "data_hash": rows.digest(),
        "warnings": [*notices, *rows.warnings, *find_cautions(rows, split)],
    }
    rows = rows.with_categories_of(split.fitted if split.folds else split.train)
    shares = _class_shares(rows, split, options)
    scorer = _fit_scorer(rows, split, shares, options, report)
    with threadpool_limits(1, user_api="blas"):  # As in a server, so that the scores are its own.
        evidence = gather_evidence(scorer, rows, split, shares, options.seed)
    card = _write_card(scorer, evidence, rows, split, options) | provenance
    if options.folds and not split.folds:
        card["had_folds"] = True
    kept = first_table_file(rows, split, options.seed) if options.keep_rows else {}
    kept |= repeats_file(rows, split)
    model = build_model(rows.schema, scorer, evidence, card, kept | more_files(evidence))
    report("folds" if split.folds else "calibration", 1.0)
    return model


def _class_shares(rows: LabelledTable, split: Split, options: FitOptions) -> Floats:
    labels = rows.labels[split.fitted if options.scores else split.train]
    counts = np.bincount(labels, minlength=len(rows.classes)).clip(min=UNSEEN_CLASS_ROWS)
    return np.asarray(counts / counts.sum())


def _fit_scorer(
    rows: LabelledTable, split: Split, shares: Floats, options: FitOptions, report: Progress
) -> Scorer:
    """Train on the split's train rows, and calibrate on its tune rows.

    Each fold has a whole model, which knows of the fold's rows only their part in the class mix.
    """
    if split.folds:
        scorers = []
        for index, fold in enumerate(split.folds):
            report("folds", index / len(split.folds))
            own = replace(options, seed=(options.seed + index) % MAX_SEED)
            scorers.append(_fit_scorer(rows, fold, shares, own, no_progress))
        return FoldScorer.of(scorers)
    train = rows.x[split.train], rows.labels[split.train]
    tune = with_unseen_categories(rows, split.tune, split.train), rows.labels[split.tune]
    return train_scorer(rows.schema, train, tune, shares, options, report)


def train_scorer(
    schema: Schema,
    train: tuple[Floats, Ints],
    tune: tuple[Floats, Ints],
    shares: Floats,
    options: FitOptions,
    report: Progress = no_progress,
) -> Scorer:
    """A calibrated scorer, from (encoded rows, labels)."""
    if options.scores:
        scorer = Scorer((ExternalScores(np.array(schema.members)),))
    else:
        numeric = np.array([feature.kind == "number" for feature in schema.features])
        scorer = _train_sources(train, tune, numeric, shares, options, report)
    report("calibration", 0.0)
    with threadpool_limits(1, user_api="blas"):
        return calibrate_scorer(scorer, tune, shares, options.reject_cost)


def _train_sources(
    train: tuple[Floats, Ints],
    tune: tuple[Floats, Ints],
    numeric: Bools,
    shares: Floats,
    options: FitOptions,
    report: Progress,
) -> Scorer:
    """The networks, the mixtures and the trees. The tune rows only tell them when to stop."""
    load_library()  # It names the remedy for a missing OpenMP runtime, where an import would not.

    from demur.training.sources.boosting import train_trees
    from demur.training.sources.networks import choose_device, train_ensemble  # torch is an extra.

    report("networks", 0.0)
    (x, labels), (tune_x, tune_labels) = train, tune
    scaler = widen_constants(fit_scaler(x), x)
    z, tune_z = scaler.standardise(x), scaler.standardise(tune_x)
    inputs = fit_inputs(x, z, numeric)
    ensemble = train_ensemble(
        (inputs.expand(x, z), labels),
        (inputs.expand(tune_x, tune_z), tune_labels),
        len(shares),
        members=options.members,
        resample=options.resample,
        seed=options.seed,
        device=choose_device(options.device),
        progress=partial(report, "networks"),
    )
    sources: list[Source] = [Networks(inputs, ensemble)]
    report("networks", 1.0)

    if numeric.any():
        report("mixtures", 0.0)
        with threadpool_limits(1, user_api="blas"):  # EM's matrices are too small to share out.
            standardised = (z, labels), (tune_z, tune_labels)
            progress = partial(report, "mixtures")
            sources.append(fit_densities(*standardised, numeric, shares, options.seed, progress))
        report("mixtures", 1.0)

    report("trees", 0.0)
    trees = train_trees(train, tune, numeric, len(shares), options.seed, partial(report, "trees"))
    sources += [trees, grow_forest(train, tune, len(shares), options.seed)]
    report("trees", 1.0)
    return Scorer(tuple(sources), scaler, coverage=fit_coverage(x, tune_x, numeric, scaler))


def _write_card(
    scorer: Scorer, evidence: Evidence, rows: LabelledTable, split: Split, options: FitOptions
) -> dict[str, Any]:
    external = scorer.source(ExternalScores)
    return {
        "split": split.sizes,
        "quality": evidence.certify.quality(),
        "group": rows.group,
        "time": rows.time if rows.is_time_stated else None,
        "certified_on_latest": rows.time if split.is_latest else None,
        "kept_features": list(rows.kept_features),
        "scores": options.scores,
        "members": external.members if external else options.members,
        "resample": options.resample,
        "reject_cost": options.reject_cost,
        "seed": options.seed,
        "version": __version__,
    }
