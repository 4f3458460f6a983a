"""What a bundle keeps of a table's rows. Those held out are scored alike by every fit and refit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from demur.arrays import Floats, Ints
from demur.model.bundle.kept_rows import (
    CLASS_ROWS,
    FEWEST_ROWS,
    FIRST_TABLE,
    MOST_CELLS,
    MOST_ROWS,
    FirstTable,
)
from demur.model.evidence import Evidence, HeldOut
from demur.model.files import dump_fields
from demur.model.repeats import REPEATS, Repeats, keys_of, own_numbers
from demur.model.scoring.scorer import FoldScorer, Scorer
from demur.model.scoring.scores import CRITERIA, join_scores
from demur.model.sources.mixtures import Densities
from demur.tables.labelled.rows import LabelledTable
from demur.training.sources.densities import draw_reference
from demur.training.splits.folding import count_fold_units, with_unseen_categories
from demur.training.splits.splitting import Split


def hold_out(
    scorer: Scorer, x: Floats, labels: Ints, lots: Ints | None, segment: Ints | None = None
) -> HeldOut:
    """The rows x (n, d) with every score, and their lots (n,) numbered afresh."""
    return HeldOut(replace(scorer.score(x, CRITERIA), segment=segment), labels, _renumbered(lots))


def gather_evidence(
    scorer: Scorer, rows: LabelledTable, split: Split, shares: Floats, seed: int
) -> Evidence:
    def scored(held_out: Ints) -> HeldOut:
        lots = None if rows.lots is None else rows.lots[held_out]
        x, labels = rows.x[held_out], rows.labels[held_out]
        return hold_out(scorer, x, labels, lots, rows.segment_of(held_out))

    table_rows = len(split.kept) if split.is_stratified else None
    if isinstance(scorer, FoldScorer):
        tune, folds = _hold_out_folds(scorer.folds, rows, split), len(split.folds)
        evidence = Evidence(rows.classes, shares, tune, tune, table_rows=table_rows, folds=folds)
        if len(split.certify):
            evidence = replace(evidence, certify=scored(split.certify), has_drift=split.has_drift)
            return replace(evidence, out_of_fold=("tune",))
        return replace(evidence, out_of_fold=("tune", "certify"))

    draws = None
    if densities := scorer.source(Densities):
        rng = np.random.default_rng(seed)
        draws = draw_reference(densities.mixtures, densities.projection, rng)
    tune, certify = scored(split.tune), scored(split.certify)
    units = None if split.has_drift else count_fold_units(rows, split)
    return Evidence(rows.classes, shares, tune, certify, draws, table_rows, fold_units=units)


def first_table_file(rows: LabelledTable, split: Split, seed: int) -> dict[str, bytes]:
    """The file of the first table. Of a long one it holds a random sample."""
    order = np.random.default_rng(seed).permutation(split.kept)
    most = min(MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // rows.x.shape[1]))
    kept = np.arange(len(order)) < most
    for label in range(len(rows.classes)):
        kept[np.flatnonzero(rows.labels[order] == label)[:CLASS_ROWS]] = True
    order = order[kept]
    tune = (split.folds[0] if split.folds else split).tune
    table = FirstTable(
        rows.x[order], rows.labels[order], np.isin(order, tune), rows.segment_of(order)
    )
    return {FIRST_TABLE: dump_fields(table)}


def repeats_file(rows: LabelledTable, split: Split) -> dict[str, bytes]:
    """From the rows that the model learns from, in order of time if that is known."""
    fitted = np.unique(split.out_of_fold if split.folds else split.fitted)
    if rows.times is not None:
        fitted = fitted[rows.times[fitted].argsort(kind="stable")]
    keys = keys_of(rows.x[fitted], own_numbers(rows.schema), rows.schema.from_picture)
    return {REPEATS: dump_fields(Repeats.of_table(keys, rows.labels[fitted]))}


def _hold_out_folds(scorers: Sequence[Scorer], rows: LabelledTable, split: Split) -> HeldOut:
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
