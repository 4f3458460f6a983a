"""From a table, or an export of the log, to typed rows and their split."""

from dataclasses import replace

import numpy as np
import pandas as pd

from demur.tables.export_checks import check_audits
from demur.tables.exports import is_export, read_export, require_outcome_target
from demur.tables.labelled import LabelledRows, label_rows
from demur.tables.missing import MissingValues
from demur.tables.probabilities import keep_probabilities
from demur.training.column_warnings import warn_of_columns
from demur.training.folding import fold_rows
from demur.training.options import DEFAULTS, FitOptions
from demur.training.splitting import Split, split_rows


def prepare_rows(
    table: pd.DataFrame,
    target: str,
    options: FitOptions = DEFAULTS,
    *,
    certify: pd.DataFrame | None = None,
) -> tuple[LabelledRows, Split]:
    """The typed rows and the split that `fit_model` uses, given the same arguments."""
    rows = type_rows(table, target, options, certify=certify)
    split = split_labelled(rows, options)
    if not options.scores:
        rows = replace(rows, warnings=(*rows.warnings, *warn_of_columns(rows, split.train)))
    return rows, split


def split_labelled(rows: LabelledRows, options: FitOptions) -> Split:
    split = split_rows(rows, options)
    return fold_rows(rows, split, options) if options.folds else split


def type_rows(
    table: pd.DataFrame, target: str, options: FitOptions, *, certify: pd.DataFrame | None = None
) -> LabelledRows:
    exports = []
    certifying, name = (table, "The table") if certify is None else (certify, "The certify file")
    if is_export(table):
        require_outcome_target(table, target)
        exports.append(export := read_export(table, segments=options.segments))
        table, target = export.table, export.target
        options = replace(options, ignore=options.ignore + export.unsent)
    audited = exports[0].audited if exports else None
    if certify is not None and is_export(certify):
        exports.append(export := read_export(certify, target, options.segments))
        certify = export.table[export.audited]
    doubts = check_audits(certifying, name) if is_export(certifying) else []
    rows = label_rows(
        table,
        target,
        ignore=options.ignore,
        categories=options.categories,
        numbers=options.numbers,
        keep_case=options.keep_case,
        missing=MissingValues(options.missing),
        group=options.group,
        segments=options.segments,
        certify=certify,
        scores=options.scores,
    )
    if exports:
        warnings = (*rows.warnings, *(each for export in exports for each in export.warnings))
        rows = replace(rows, warnings=(*warnings, *doubts))
    if audited is not None:
        own = audited[rows.positions[~rows.reserved]]
        rows = replace(rows, audited=np.append(own, rows.reserved[rows.reserved]))
    return keep_probabilities(rows) if options.scores else rows
