"""A user's labelled table as scored rows."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from demur.arrays import Bools, Floats
from demur.deciding.reading import read_parts
from demur.errors import InvalidInput
from demur.evaluation.losses import NEW_CLASS
from demur.model.evidence import HeldOut
from demur.model.model import Model
from demur.model.scoring.scores import CRITERIA, Scores
from demur.reports.subject import ShownRows, WeightedRows
from demur.tables.cells import Values, quote_all
from demur.tables.exports.checks import check_audits
from demur.tables.exports.columns import OUTCOME
from demur.tables.exports.reading import is_export, read_export, require_outcome_target
from demur.tables.reading.notices import Notices
from demur.tables.reading.options import DEFAULTS, ReadOptions
from demur.tables.reading.reader import Source, notices_of, read_chunks, read_table
from demur.tables.schema.classes import match_classes, rows_with_class
from demur.tables.schema.columns import as_text
from demur.tables.schema.encoding import encode_table, table_segments

_DECIMALS = 8


def score_table(
    model: Model,
    source: Source,
    name: str,
    target: str | None = None,
    options: ReadOptions = DEFAULTS,
) -> ShownRows:
    """The rows that have a class in `target`, which by default is the column that was fitted.

    Of an export of decisions, only the audits that have an outcome.
    """
    if isinstance(source, Path) and source.is_fifo():  # It can be read only once.
        source = source.read_bytes()
    head = None if isinstance(source, Path) and source.is_dir() else _export_head(source, options)
    if head is None:
        target = target or model.card["target"]
        table, warnings = _read(model, source, target, options)
        has_class = rows_with_class(table, target, name, model.schema.missing)
        if blank := int((~has_class).sum()):
            warnings.append(f"Rows of {name} with no class were left out: {blank:,}.")
        rows, x = _score(model, table[has_class], target, name, warnings)
        if _holds_tune_rows(model, rows.scores):
            warnings.append(
                f"{name} holds rows that the model was tuned on. If it is the table that the model "
                "was trained on, every figure from it is too good: use rows that the model never "
                "saw."
            )
        return ShownRows(f"rows of {name}", rows, x, tuple(warnings))
    require_outcome_target(head, target or OUTCOME)
    export = read_table(source, options, target=OUTCOME, text=list(head.columns))
    return _score_audits(model, export, name, options)


def _score_audits(model: Model, log: pd.DataFrame, name: str, options: ReadOptions) -> ShownRows:
    """Other rows with an outcome were doubted or complained of, and so are no fair sample."""
    target = model.card["target"]  # The outcomes take this name, which no feature can have.
    export = read_export(log, target, list(model.schema.segments.values))
    drawn, warnings = export.chances > 0, [*export.warnings, *check_audits(log, name)]
    as_cells = replace(options, separator=None, encoding=None, sheet=None)
    table, notices = _read(model, export.table[drawn], target, as_cells)
    warnings += notices
    cells, known = as_text(table[target]), Values(model.classes)
    new = sorted(cell for cell in cells.unique() if known.find(cell) is None)
    is_new = cells.isin(new).to_numpy()
    even = np.flatnonzero(export.audited[drawn] & ~is_new)
    # With no other row there is nothing to draw, and the new classes are refused.
    whole, x = _score(model, table, target, name, warnings, is_new if len(even) else False)
    if new:
        warnings.append(
            f"Audits of a class that the model lacks ({quote_all(new)}): {is_new.sum():,}. They "
            "count in this summary, where any label or subset for them is wrong, and in no later "
            "section."
        )
    rows = HeldOut(whole.scores.take(even), whole.labels[even])
    audits = WeightedRows(whole, export.chances[drawn], export.floor)
    return ShownRows(f"audits of {name}", rows, x[even], tuple(warnings), len(log), audits)


def _export_head(source: Source, options: ReadOptions) -> pd.DataFrame | None:
    """The first row, if the table is an export. Its features may not have the model's names."""
    try:
        head = next(
            read_chunks(
                source, replace(options, decimal=options.decimal or "point"), target=OUTCOME, rows=1
            )
        )
    except InvalidInput:
        return None  # It has no such column, or a fault that the whole reading will name.
    return head if is_export(head) else None


def _read(
    model: Model, source: Source, target: str, options: ReadOptions
) -> tuple[pd.DataFrame, list[str]]:
    """The table, and the reader's notices."""
    if model.vision:
        notices = Notices()
        table = pd.concat(read_parts(source, model, options, notices=notices, target=target))
        return table, notices.messages()
    table = read_table(source, options, target=target, schema=model.schema)
    return table, notices_of(table)


def _score(
    model: Model,
    table: pd.DataFrame,
    target: str,
    name: str,
    warnings: list[str],
    is_new: Bools | bool = False,
) -> tuple[HeldOut, Floats]:
    """The scored rows and their features (n, d). It adds to the `warnings`."""
    labels, known = np.full(len(table), NEW_CLASS), ~np.broadcast_to(is_new, len(table))
    labels[known] = match_classes(
        table[target][known], model.classes, f"{name} has classes that the model lacks"
    )
    x, notes = encode_table(table, model.schema)
    if noted := [(row, each[0]) for row, each in zip(table.index, notes, strict=True) if each]:
        row, note = noted[0]
        warnings.append(
            f"Rows with a warning about their values: {len(noted):,}. In row {row}: {note}"
        )
    segment = table_segments(table, model.schema.segments)
    return HeldOut(model.score(x, CRITERIA, segment), labels), x


def _holds_tune_rows(model: Model, scores: Scores) -> bool:
    """A bundle keeps no row, but a tune row is known by its posterior under the mixtures.

    Coarse rows recur by chance, in a new table about as often as among the tune rows themselves.
    """
    if "mixture" not in scores.posteriors:
        return False
    tune, given = (_fingerprints(each) for each in (model.evidence.tune.scores, scores))
    distinct = np.unique(tune)
    chance_pairs = (len(tune) - len(distinct) + 1) / max(len(tune), 1) ** 2 * 2
    return bool(np.isin(distinct, given).sum() > 3 * (chance_pairs * len(tune) * len(given) + 1))


def _fingerprints(scores: Scores) -> Floats:
    """The log of each row's least probability, unless that is too small to differ."""
    least = scores.posteriors["mixture"].min(axis=1).astype(np.float64)
    return np.asarray(np.log(least[least > 1e-30]).round(_DECIMALS))
