"""Checks a recalibration's audits for copies and drift, as a fit checks its table.

It runs in a child process. A worker imports it too, so the training code is imported where used.
"""

import numpy as np
import sqlalchemy as sa

from demur.arrays import Floats
from demur.messages import Caveat
from demur.model.model import Model
from demur.service.recalibrate.audit_rows import CERTIFY, Audits, encode_audits

_DRIFT_LEVEL = 1e-4
_MOST_NAMED = 4


def screen_audits(
    connection: sa.Connection, model: Model, audits: Audits, fitted: Floats | None = None
) -> Audits:
    """Each part once, by its first audit. Raises TooFewAudits if that leaves too few.

    With `fitted` (m, d), the model has been trained already: on those rows, and on any audit
    that does not certify.
    """
    from demur.training.checks.drift import find_drift
    from demur.training.splits.copies import find_copies, index_ties
    from demur.training.splits.near_copies import find_near_copies

    x, labels, lots, _ = encode_audits(connection, model, audits.rows)
    are_scores, features = bool(model.schema.members), model.schema.features
    parts = find_copies(x, labels, are_scores=are_scores)
    kept = np.sort(np.unique(parts, return_index=True)[1])
    if not (are_scores or model.schema.from_picture):
        numbers = [j for j, each in enumerate(features) if each.kind == "number"]
        near = find_near_copies(
            x[kept], numbers, labels[kept], None if lots is None else lots[kept]
        )
        parts = near[np.argsort(parts[kept])][parts]
        kept = np.sort(np.unique(parts, return_index=True)[1])
    if fitted is not None:
        certifies = np.array([each.split == CERTIFY for each in audits.rows])
        is_seen = np.isin(parts, parts[~certifies])
        rows = np.concatenate([x, fitted])
        if index_ties(rows).max() + 1 < len(rows):
            copies = find_copies(rows, np.zeros(len(rows), np.int64))
            is_seen |= np.isin(copies[: len(x)], copies[len(x) :])
        kept = kept[~(certifies & is_seen)[kept]]

    warnings = list(audits.warnings)
    if dropped := len(x) - len(kept):
        warnings.append(f"Audits left out as copies or near-copies of other rows: {dropped:,}.")
    places = kept if lots is None else np.unique(lots, return_index=True)[1][lots[kept]]
    if drifting := find_drift(features, x[kept], labels[kept], places, _DRIFT_LEVEL):
        warnings.append(_drift_caveat(drifting))
    screened = Audits([audits.rows[row] for row in kept], warnings)
    if dropped:
        screened.require_enough()
    return screened


def _drift_caveat(drifting: list[str]) -> Caveat:
    return Caveat(
        f"The line changed during these audits, in {', '.join(drifting[:_MOST_NAMED])}. Limits "
        "hold for the mix of parts over that time, and not for the latest: recalibrate with a "
        "`since` after the change. A running limit holds under drift."
    )
