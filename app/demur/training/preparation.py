"""From a table, or an export of the log, to typed rows and their split."""

from dataclasses import replace

import numpy as np
import pandas as pd

from demur.arrays import Ints
from demur.messages import Caveat
from demur.tables.cells import quote
from demur.tables.exports.checks import check_audits
from demur.tables.exports.reading import AT, Export, is_export, read_export, require_outcome_target
from demur.tables.labelled.labelling import label_rows
from demur.tables.labelled.probabilities import keep_probabilities
from demur.tables.labelled.rows import LabelledTable
from demur.training.checks.table_warnings import warn_of_columns
from demur.training.options import DEFAULTS, FOLD_SPLITS, FitOptions
from demur.training.splits.drift import find_order
from demur.training.splits.folding import fold_rows
from demur.training.splits.splitting import Split, split_rows
from demur.training.splits.units import find_units, one_of_each
from demur.training.stored_options import recall_options

DRIFTING_SPLIT = (70.0, 10.0, 20.0)  # Fewer rows are held out, so that they are more recent.
_NO_FOLDS = (
    "No folds were made, since they would test on rows of every age. A cross-validated limit is "
    "tested on the latest rows, as a certified one is."
)


def prepare_rows(
    table: pd.DataFrame,
    target: str,
    options: FitOptions = DEFAULTS,
    *,
    certify: pd.DataFrame | None = None,
) -> tuple[LabelledTable, Split]:
    """The typed rows and the split that `fit_model` uses, given the same arguments."""
    rows = type_rows(table, target, options, certify=certify)
    split = split_labelled(rows, options)
    if not options.scores:
        rows = replace(rows, warnings=(*rows.warnings, *warn_of_columns(rows, split.train)))
    return rows, split


def split_labelled(rows: LabelledTable, options: FitOptions) -> Split:
    """No part or lot is in two splits, and a held-out part counts once."""
    options.shares(certify_file=bool(rows.reserved.any()))  # A bad option is told first.
    units = find_units(rows, options)
    if units.is_pooled:
        rows = replace(rows, reserved=np.zeros_like(rows.reserved))
        options = replace(options, split=FOLD_SPLITS[False][0] if options.folds else None)
    has_file, notes = bool(rows.reserved.any()), list(units.notes)
    drawn = units.kept if rows.audited is None else units.kept[rows.audited[units.kept]]
    order = find_order(rows, drawn, units.lots, options.seed)
    has_drift = order.places is not None and bool(order.drifting)
    if drifts := has_drift and not has_file:
        if options.folds:
            notes.append(_NO_FOLDS)
            options = replace(options, folds=None, split=None)
        if options.split is None and not options.scores:
            options = replace(options, split=DRIFTING_SPLIT)
    is_timed = drifts or (rows.is_time_stated and not has_file and len(options.shares(False)) > 1)
    places = order.places if is_timed else None

    split = split_rows(rows, options, units.kept, units.lots, places, drifts=drifts)
    if options.folds:
        split = fold_rows(rows, split, units.lots, options)
    split = _counting_once(split, units.parts, options.seed)
    if drifts:
        notes.append(order.latest_caveat(rows, by_class=split.is_stratified))
    elif has_drift:
        notes.append(order.stale_caveat(rows))
    elif order.drifting and not has_file:
        notes.append(order.untimed_caveat())
    return replace(split, notes=tuple(notes), is_latest=is_timed, has_drift=has_drift)


def _counting_once(split: Split, parts: Ints, seed: int) -> Split:
    return replace(
        split,
        tune=one_of_each(parts, split.tune, seed),
        certify=one_of_each(parts, split.certify, seed),
        folds=tuple(_counting_once(fold, parts, seed) for fold in split.folds),
    )


def type_rows(
    table: pd.DataFrame, target: str, options: FitOptions, *, certify: pd.DataFrame | None = None
) -> LabelledTable:
    own: Export | None = None
    notes: list[str] = []
    certifying, name = (table, "The table") if certify is None else (certify, "The certify file")
    time = options.time
    if is_export(table):
        require_outcome_target(table, target)
        options, notes = recall_options(table, options)
        own = read_export(table, segments=options.segments)
        table, target = own.table, own.target
        notes += own.warnings
        if options.group in own.unsent:
            notes.append(_unsent_lots(options.group))
            options = replace(options, group=None)
        time = None if time == AT and AT not in table else time  # The log's own, of `_with_log`.
        options = replace(options, ignore=options.ignore + own.unsent)
    if certify is not None and is_export(certify):
        export = read_export(certify, target, options.segments)
        certify = export.table[export.audited]
        notes += export.warnings
    doubts = check_audits(certifying, name) if is_export(certifying) else []
    rows = label_rows(table, target, replace(options, time=time), certify)
    rows = replace(rows, warnings=(*rows.warnings, *notes, *map(Caveat, doubts)))
    if own is not None:
        rows = _with_log(rows, own, options.time)
    return keep_probabilities(rows) if options.scores else rows


def _with_log(rows: LabelledTable, export: Export, time: str | None) -> LabelledTable:
    """What the log knows of an export's rows. Those of a certify file follow them.

    Its times also serve for the first fit's column of times, which a request may leave out.
    """
    own, others = rows.positions[~rows.reserved], np.flatnonzero(rows.reserved)
    rows = replace(
        rows,
        audited=np.append(export.audited[own], np.ones(len(others), bool)),
        parts=np.append(export.parts[own], export.parts.max() + 1 + others),
    )
    if rows.is_time_stated or export.times is None:
        return rows
    times = np.append(export.times[own], np.full(len(others), np.inf))
    return replace(rows, time=time or AT, times=times, is_time_stated=time is not None)


def _unsent_lots(group: str | None) -> Caveat:
    return Caveat(
        f"No request gave {quote(group)}, the column of lots, so each part counts on its own. If "
        "the parts of a lot are alike, limits promise too much: send it among the features."
    )
