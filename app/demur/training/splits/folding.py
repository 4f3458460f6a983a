"""Deals a table's rows into folds, by whole lots, and gives each fold's model its own split."""

from dataclasses import replace

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.errors import InvalidInput
from demur.messages import option
from demur.tables.labelled.rows import LabelledTable
from demur.tables.schema.features import UNSEEN
from demur.training.options import FitOptions
from demur.training.splits.splitting import TRAIN, Split, assign_lots, stratify_lots

TUNE_SHARE = 0.15  # Of the rows outside a fold.
NO_FOLD = -1


def fold_rows(rows: LabelledTable, split: Split, units: Ints, options: FitOptions) -> Split:
    """The split, with all but its certify rows dealt into folds, by whole `units` (n,).

    In an export of decisions only the audits are like new rows. The others train, in every fold
    but that of their lot.
    """
    assert options.folds
    fitted, rng = np.sort(split.fitted), np.random.default_rng(options.seed)
    labels = rows.labels[fitted]
    lots = units[fitted]
    drawn = np.ones(len(fitted), bool) if rows.audited is None else rows.audited[fitted]
    folds = _deal(labels, lots, drawn, options.folds, rng)
    if not options.scores:
        folds = _leave_each_class_a_row(folds, labels, lots, rng)

    splits = []
    for fold in range(options.folds):
        inside = folds == fold
        tune = ~inside
        if not options.scores:
            tune = _draw_tune_rows(labels, lots, ~inside & drawn, rng)
            for label in np.setdiff1d(labels, labels[~inside & ~np.isin(lots, lots[tune])]):
                tune &= ~np.isin(lots, lots[labels == label])  # Its rows are no audits.
        train = ~inside & ~np.isin(lots, lots[tune])
        if not (tune.any() and (inside & drawn).any()):
            unit = "rows" if rows.lots is None else "lots"
            raise InvalidInput(
                f"{len(np.unique(lots[drawn]))} {unit} of {len(rows.classes)} classes are too few "
                f"for {options.folds} folds. Give a lower "
                + option("folds")
                + f", or gather more {unit}."
            )
        splits.append(Split(fitted[train], fitted[tune], fitted[inside & drawn]))
    return replace(split, train=fitted, tune=fitted[:0], folds=tuple(splits))


def count_fold_units(rows: LabelledTable, split: Split) -> tuple[int, ...]:
    """The rows, or lots, that a fit with folds would test on: of each class, then of all.

    A class's only one would have to train.
    """
    drawn = split.kept if rows.audited is None else split.kept[rows.audited[split.kept]]
    units = drawn if rows.lots is None else rows.lots[drawn]
    labels = np.unique(np.column_stack([rows.labels[drawn], units]), axis=0)[:, 0]
    counts = np.bincount(labels, minlength=len(rows.classes))
    return (*np.where(counts > 1, counts, 0).tolist(), len(np.unique(units)))


def with_unseen_categories(rows: LabelledTable, shown: Ints, known: Ints) -> Floats:
    """The encoded rows `shown`, in which a category that no `known` row has counts as new."""
    x = rows.x[shown]
    for j, feature in enumerate(rows.schema.features):
        if feature.kind == "category":
            x[~np.isnan(x[:, j]) & ~np.isin(x[:, j], rows.x[known, j]), j] = UNSEEN
    return x


def _deal(labels: Ints, lots: Ints, drawn: Bools, count: int, rng: np.random.Generator) -> Ints:
    """(n,) each row's fold. Lots go round the folds class by class, the rarest first."""
    names, numbered = np.unique(lots[drawn], return_inverse=True)
    order = np.lexsort((rng.random(len(names)), stratify_lots(labels[drawn], numbered)))
    of_lot = np.full(lots.max() + 1, NO_FOLD)
    of_lot[names[order]] = np.arange(len(names)) % count
    return of_lot[lots]


def _leave_each_class_a_row(
    folds: Ints, labels: Ints, lots: Ints, rng: np.random.Generator
) -> Ints:
    """A class that lies all in one fold gives up one lot, on which every model then trains."""
    folds = folds.copy()
    for label in np.unique(labels):
        held = np.unique(folds[labels == label])
        if len(held) == 1 and held[0] != NO_FOLD:
            folds[lots == rng.choice(lots[labels == label])] = NO_FOLD
    return folds


def _draw_tune_rows(labels: Ints, lots: Ints, free: Bools, rng: np.random.Generator) -> Bools:
    """(n,) whole lots of the `free` rows, which leave each of their classes a row to train on."""
    tune = np.zeros(len(labels), bool)
    if free.any():
        numbered = np.unique(lots[free], return_inverse=True)[1]
        wanting = np.ones(labels.max() + 1, bool)
        shares = (1 - TUNE_SHARE, TUNE_SHARE)
        tune[free] = assign_lots(labels[free], numbered, shares, wanting, rng) != TRAIN
    return tune
