"""Gives a learned model held-out audits as its evidence, so that it can certify a limit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from demur.arrays import Floats
from demur.model.bundle.kept_rows import inherited_files
from demur.model.bundle.manifest import build_model
from demur.model.evidence import Evidence
from demur.model.model import Model
from demur.model.scoring.quality import measure_quality
from demur.tables.schema.features import UNSEEN
from demur.training.held_out import hold_out
from demur.training.learning.memory import brier_scores
from demur.training.recalibration import Sample

CLEARLY, FEWEST_COMPARED = 3.0, 20  # In standard errors, and in rows.


def with_audits(
    learned: Model, tune: Sample | None, certify: Sample, card: Mapping[str, Any]
) -> Model:
    """Its scorer must have been trained on neither. Without `tune`, it keeps its own tune rows."""
    own = learned.evidence
    with threadpool_limits(1, user_api="blas"):  # As in a server, so that the scores are its own.
        tested = hold_out(learned.scorer, *certify)
        tuned = hold_out(learned.scorer, *tune) if tune else own.tune
    if tuned.lots is None and tested.lots is not None:
        tuned = replace(tuned, lots=tuned.units)
    evidence = Evidence(learned.classes, own.class_shares, tuned, tested)
    split = {**card["split"], "tune": len(tuned.labels), "certify": len(tested.labels)}
    card = {**card, "split": split, "quality": tested.quality()}
    return build_model(
        learned.schema, learned.scorer, evidence, card, inherited_files(learned.files)
    )


def with_card(model: Model, card: Mapping[str, Any]) -> Model:
    return build_model(
        model.schema, model.scorer, model.evidence, card, inherited_files(model.files)
    )


def qualities(parent: Model, learned: Model, rows: Sample) -> dict[str, dict[str, float]]:
    """Of the two blends, as `before` and `after`."""
    return {
        name: measure_quality(_posterior(model, learned, rows.x), rows.labels)
        if len(rows.x)
        else {}
        for name, model in (("before", parent), ("after", learned))
    }


def if_clearly_worse(parent: Model, learned: Model, rows: Sample) -> tuple[float, float] | None:
    """Their mean Brier scores, if the learned model's is higher than chance can explain."""
    if len(rows.x) < FEWEST_COMPARED:
        return None
    before, after = (
        brier_scores(_posterior(model, learned, rows.x), rows.labels) for model in (parent, learned)
    )
    excess = after - before
    is_worse = excess.mean() > CLEARLY * excess.std(ddof=1) / len(excess) ** 0.5
    return (float(before.mean()), float(after.mean())) if is_worse else None


def _posterior(model: Model, learned: Model, x: Floats) -> Floats:
    """For rows that are encoded for `learned`, and over its classes."""
    known = np.array([len(each.categories) for each in model.schema.features])
    is_category = np.array([each.kind == "category" for each in model.schema.features])
    own = model.score(np.where(is_category & (x >= known), UNSEEN, x)).posteriors["blend"]
    posterior = np.zeros((len(x), len(learned.classes)))
    for label, name in enumerate(learned.classes):
        if name in model.classes:
            posterior[:, label] = own[:, model.classes.index(name)]
    return posterior
