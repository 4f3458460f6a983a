"""Chooses the rows that `fit --keep-rows` stores in a bundle."""

import numpy as np

from demur.model.bundle.array_files import dump_fields
from demur.model.bundle.kept_rows import FIRST_TABLE, FirstTable
from demur.tables.schema.labelled import LabelledRows
from demur.training.splits.splitting import Split

MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 20_000, 5_000_000, 1_000
CLASS_ROWS = 50  # Of each class, whatever the size of the table.


def keep_rows(rows: LabelledRows, split: Split, seed: int) -> dict[str, bytes]:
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
