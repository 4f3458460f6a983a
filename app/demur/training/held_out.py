"""The held-out rows that a bundle keeps, scored alike in a fit and in a recalibration."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from demur.arrays import Floats, Ints
from demur.model.evidence import HeldOut
from demur.model.scoring.scorer import Scorer
from demur.model.scoring.scores import CRITERIA, join_scores
from demur.tables.labelled.rows import LabelledTable
from demur.training.splits.folding import with_unseen_categories
from demur.training.splits.splitting import Split


def hold_out(
    scorer: Scorer, x: Floats, labels: Ints, lots: Ints | None, segment: Ints | None = None
) -> HeldOut:
    """The rows x (n, d) with every score, and their lots (n,) numbered afresh."""
    return HeldOut(replace(scorer.score(x, CRITERIA), segment=segment), labels, _renumbered(lots))


def hold_out_folds(scorers: Sequence[Scorer], rows: LabelledTable, split: Split) -> HeldOut:
    """The rows of each fold, scored by the one model that never saw them."""
    scores = [
        scorer.score(with_unseen_categories(rows, fold.certify, fold.fitted), CRITERIA)
        for scorer, fold in zip(scorers, split.folds, strict=True)
    ]
    scored = split.out_of_fold
    lots = None if rows.lots is None else rows.lots[scored]
    joined = replace(join_scores(scores), segment=rows.segment_of(scored))
    return HeldOut(joined, rows.labels[scored], _renumbered(lots))


def _renumbered(lots: Ints | None) -> Ints | None:
    return None if lots is None else np.unique(lots, return_inverse=True)[1]
