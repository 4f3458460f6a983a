"""Finishes a model that somebody asked to have trained again, so that it can certify a limit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from demur.model.bundle.kept_rows import inherited_files
from demur.model.bundle.manifest import build_model
from demur.model.evidence import Evidence
from demur.model.model import Model
from demur.model.scoring.quality import measure_quality
from demur.training.held_out import hold_out
from demur.training.learning.comparison import score_as_parent
from demur.training.learning.retraining import Successor
from demur.training.recalibration import LabelledRows


def certify_retrained(
    parent: Model,
    successor: Successor,
    facts: Mapping[str, Any],
    tune: LabelledRows | None = None,
    certify: LabelledRows | None = None,
) -> Model:
    """Audits that did not train it become its evidence, and `facts` go into its card.

    Without `tune` it keeps its own tune rows. Without `certify` it can certify nothing.
    """
    learned, rows = successor.model, certify or LabelledRows(*successor.compared)
    evidence, card = learned.evidence, dict(learned.card)
    qualities: dict[str, dict[str, float]] = {"before": {}, "after": {}}
    if len(rows.x):
        for name, model in (("before", parent), ("after", learned)):
            posterior = score_as_parent(model, rows.x, learned.classes)[1]
            qualities[name] = measure_quality(posterior, rows.labels)
    if certify:
        with threadpool_limits(1, user_api="blas"):  # As in a server, so the scores are its own.
            tested = hold_out(learned.scorer, *certify)
            tuned = hold_out(learned.scorer, *tune) if tune else evidence.tune
        if tuned.lots is None and tested.lots is not None:
            tuned = replace(tuned, lots=tuned.units)
        evidence = Evidence(learned.classes, evidence.class_shares, tuned, tested)
        card["split"] = {**card["split"], "tune": len(tuned.labels), "certify": len(tested.labels)}
        card["quality"] = tested.quality()
    if parent.evidence.folds:
        card["had_folds"] = True
    card["warnings"] = card["warnings"] + facts["warnings"]
    origin = {"ancestors": [parent.id], "retrained": True}
    card["recalibration"] = {**origin, **facts, **qualities, "warnings": card["warnings"]}
    files = inherited_files(learned.files)
    return build_model(learned.schema, learned.scorer, evidence, card, files)
