"""A new version of a model from a line's audits. Its networks and trees stay as they are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from demur.arrays import Floats, Ints
from demur.model.bundle.kept_rows import inherited_files
from demur.model.bundle.manifest import build_model
from demur.model.evidence import Evidence
from demur.model.model import Model
from demur.model.scoring.calibration import Calibration, PriorShift
from demur.model.scoring.quality import measure_quality
from demur.model.scoring.scorer import FoldScorer, Scorer, folds_of
from demur.model.scoring.scores import Scores
from demur.model.sources.mixtures import Densities
from demur.training.calibration import calibrate_scorer
from demur.training.held_out import hold_out
from demur.training.sources.adaptation import adapt_mixtures
from demur.training.sources.densities import draw_reference
from demur.version import __version__

EARLIER_MIX_ROWS = 20.0  # What the earlier class mix is worth, so that no class is ruled out.


class LabelledRows(NamedTuple):
    """Encoded rows (n, d), their classes (n,), and any lots (n,) and segments (n,)."""

    x: Floats
    labels: Ints
    lots: Ints | None = None
    segment: Ints | None = None

    def joined(self, other: "LabelledRows") -> "LabelledRows":
        pairs = zip(self, other, strict=True)
        return LabelledRows._make(None if a is None else np.concatenate([a, b]) for a, b in pairs)


def recalibrate_model(
    model: Model,
    adapt: LabelledRows,
    tune: LabelledRows,
    certify: LabelledRows,
    facts: Mapping[str, Any],
) -> Model:
    """The mixtures learn from `adapt`, and all that follows them from `tune`, as in a fit.

    On the rows that EM saw, the mixtures would seem better and the rows less novel than they are.
    The `certify` rows are only scored. `facts` go into the card. The models of a fit with folds are
    each recalibrated on the same rows, so no row of the result is out of fold.
    """
    scorer, earlier = model.scorer, model.evidence.class_shares
    counts = np.bincount(np.append(adapt.labels, tune.labels), minlength=len(earlier))
    shares = (counts + EARLIER_MIX_ROWS * earlier) / (counts.sum() + EARLIER_MIX_ROWS)
    earlier_shift, densities = scorer.calibration.prior_shift, scorer.source(Densities)
    shift = PriorShift(shares / earlier * (earlier_shift.ratios if earlier_shift else 1))
    tune = tune if densities else tune.joined(adapt)

    def recalibrated(scorer: Scorer) -> Scorer:
        if own := scorer.source(Densities):
            scorer = _adapted(scorer, own, adapt, tune)
        scorer = replace(scorer, calibration=Calibration(prior_shift=shift))
        return calibrate_scorer(scorer, tune[:2], shares, model.card["reject_cost"])

    with threadpool_limits(1, user_api="blas"):  # As in a server, so that the scores are its own.
        scorer = FoldScorer.of([recalibrated(fold) for fold in folds_of(scorer)])
        held_out = (hold_out(scorer, *tune), hold_out(scorer, *certify))
        rows = {"adapt": len(adapt.x) if densities else 0, "tune": len(tune.x)}
        rows["certify"] = len(certify.x)
        folds = model.evidence.folds
        draws = None if folds else _draw(scorer, shift, model.card["seed"])
        evidence = Evidence(model.classes, shares, *held_out, draws, folds=folds)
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
    return build_model(model.schema, scorer, evidence, card, inherited_files(model.files))


def _adapted(
    scorer: Scorer, densities: Densities, adapt: LabelledRows, tune: LabelledRows
) -> Scorer:
    scaler, projection = scorer.scaler, densities.projection
    assert scaler
    new, check = ((projection.project(scaler.standardise(x))[0], y) for x, y, *_ in (adapt, tune))
    adapted = Densities(projection, adapt_mixtures(densities.mixtures, new, check))
    sources = tuple(adapted if source is densities else source for source in scorer.sources)
    return replace(scorer, sources=sources)


def _draw(scorer: Scorer, shift: PriorShift, seed: int) -> Scores | None:
    """The mixtures' reference sample, in the line's class mix."""
    if not (densities := scorer.source(Densities)):
        return None
    weights = densities.mixtures.weights * np.repeat(shift.ratios, densities.mixtures.sizes)
    mixtures = replace(densities.mixtures, weights=weights / weights.sum())
    return draw_reference(mixtures, densities.projection, np.random.default_rng(seed))
