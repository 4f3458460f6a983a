"""A new version of a model from a line's audits. Its networks and trees stay as they are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from demur.arrays import Floats, Ints
from demur.model.evidence import Evidence
from demur.model.manifest import build_model
from demur.model.model import Model
from demur.model.prior_shift import PriorShift
from demur.model.quality import measure_quality
from demur.model.scorer import Scorer
from demur.model.scores import Scores
from demur.training.adaptation import adapt_mixtures
from demur.training.calibration import calibrate_scorer
from demur.training.densities import draw_reference
from demur.training.held_out import hold_out
from demur.version import __version__

EARLIER_MIX_ROWS = 20.0  # What the earlier class mix is worth, so that no class is ruled out.


class Sample(NamedTuple):
    """Encoded rows (n, d), their classes (n,), and their lots (n,) if they come in lots."""

    x: Floats
    labels: Ints
    lots: Ints | None = None

    def joined(self, other: "Sample") -> "Sample":
        pairs = zip(self, other, strict=True)
        return Sample._make(None if a is None else np.concatenate([a, b]) for a, b in pairs)


def recalibrate_model(
    model: Model, adapt: Sample, tune: Sample, certify: Sample, facts: Mapping[str, Any]
) -> Model:
    """The mixtures learn from `adapt`, and all that follows them from `tune`, as in a fit.

    On the rows that EM saw, the mixtures would seem better and the rows less novel than they are.
    The `certify` rows are only scored. `facts` go into the card.
    """
    scorer, earlier = model.scorer, model.evidence.class_shares
    counts = np.bincount(np.append(adapt.labels, tune.labels), minlength=len(earlier))
    shares = (counts + EARLIER_MIX_ROWS * earlier) / (counts.sum() + EARLIER_MIX_ROWS)
    remix = PriorShift(shares / earlier * (scorer.remix.ratios if scorer.remix else 1))
    with threadpool_limits(1, user_api="blas"):  # As in a server, so that the scores are its own.
        if scorer.mixtures:
            scorer = _adapted(scorer, adapt, tune)
        else:
            tune = tune.joined(adapt)
        scorer = replace(scorer, remix=remix)
        scorer = calibrate_scorer(scorer, tune[:2], shares, model.card.get("reject_cost"))
        held_out = (hold_out(scorer, *tune), hold_out(scorer, *certify))
        rows = {"adapt": len(adapt.x) if scorer.mixtures else 0, "tune": len(tune.x)}
        rows["certify"] = len(certify.x)
        draws = _draw(scorer, remix, model.card["seed"])
        evidence = Evidence(model.classes, shares, *held_out, draws)
        before = measure_quality(model.score(certify.x).posteriors["blend"], certify.labels)
    quality = evidence.certify.quality()
    card = {
        **model.card,
        "split": {**model.card["split"], "tune": rows["tune"], "certify": rows["certify"]},
        "quality": quality,
        "warnings": facts["warnings"],
        "version": __version__,
        "recalibration": {**facts, "rows": rows, "before": before, "after": quality["blend"]},
    }
    return build_model(model.schema, scorer, evidence, card)


def _adapted(scorer: Scorer, adapt: Sample, tune: Sample) -> Scorer:
    scaler, projection = scorer.scaler, scorer.projection
    assert scaler and projection and scorer.mixtures
    new, check = ((projection.project(scaler.standardise(x))[0], y) for x, y, _ in (adapt, tune))
    return replace(scorer, mixtures=adapt_mixtures(scorer.mixtures, new, check))


def _draw(scorer: Scorer, remix: PriorShift, seed: int) -> Scores | None:
    """The mixtures' reference sample, in the line's class mix."""
    if not (scorer.mixtures and scorer.projection):
        return None
    weights = scorer.mixtures.weights * np.repeat(remix.ratios, scorer.mixtures.sizes)
    mixtures = replace(scorer.mixtures, weights=weights / weights.sum())
    return draw_reference(mixtures, scorer.projection, np.random.default_rng(seed))
