"""The export of a line's decisions, as a table to fit on.

The log's own columns say what the old model thought, and must not become features. Nor must the
context, which no request sends as one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from demur.arrays import Bools, Floats, Ints
from demur.errors import InvalidInput
from demur.messages import Caveat, option
from demur.tables.cells import quote, spreadsheet_cell
from demur.tables.exports.chances import Stretches, word_never_drawn
from demur.tables.exports.columns import (
    CHANCE,
    FEATURES,
    LEADING,
    OUTCOME,
    WARNINGS,
    feature_name,
    is_score,
)
from demur.tables.exports.options import OPTIONS
from demur.tables.exports.refs import name_parts
from demur.tables.reading.frames import number_rows
from demur.tables.reading.header import find_columns
from demur.tables.schema.columns import as_text, parse_numbers
from demur.tables.schema.context import PREFIX as CONTEXT
from demur.tables.schema.times import read_times

AT, _RETEST_OF = "at", "ref.retest_of"
_TELLTALE = {"revision", "decision", "audit", OUTCOME}


@dataclass(frozen=True)
class Export:
    """The features as they were sent, and the outcomes in the column `target`.

    audited  (n,) for each row of `table`, whether it is in the even sample of audits
    parts    (n,) one number for the decisions of one `ref`
    times    (n,) numbers that rise with the time of each
    unsent   the columns that no request filled
    evening  those of the `warnings` that come of a change in the audit share
    """

    table: pd.DataFrame
    target: str
    audited: Bools
    parts: Ints
    times: Floats | None
    unsent: tuple[str, ...]
    warnings: tuple[str, ...]
    evening: tuple[str, ...]


def is_export(table: pd.DataFrame) -> bool:
    return _TELLTALE.issubset(table.columns)


def find_audits(table: pd.DataFrame) -> tuple[Bools, Bools]:
    """Which rows (n,) were drawn for audit, and which (n,) have an outcome."""
    audited = as_text(table["audit"]).str.casefold().isin(["true", "1"]).to_numpy()
    return audited, (as_text(table[OUTCOME]) != "").to_numpy()


def find_uneven_chances(table: pd.DataFrame) -> Floats | None:
    """Each row's chance of an audit (n,), if the export gives them and its parts' differ."""
    if CHANCE not in table or "id" not in table:
        return None
    chances = parse_numbers(table[CHANCE])[0]
    if not (((chances >= 0) & (chances <= 1)).all() and np.isfinite(_ids(table)).all()):
        return None
    return chances if len(np.unique(chances[_find_parts(table)[1]])) > 1 else None


def read_export(
    table: pd.DataFrame, target: str | None = None, segments: Sequence[str] = ()
) -> Export:
    """The rows that have an outcome. `target` renames its column, to match another table's.

    Of the context, only the `segments` are kept.
    """
    table = number_rows(table)
    audited, answered = find_audits(table)
    parts, is_first = _find_parts(table)
    audited = audited & is_first  # Parts that are sent again are no fair sample.
    if not (audited & answered).any():
        raise InvalidInput(
            "No audit in this export of decisions has an outcome, and only audits may tune or "
            "certify. Record their outcomes with POST /outcomes, and export again."
        )
    audited, evening = _thin_audits(table, audited, is_first)
    if not (audited & answered).any():
        raise InvalidInput(" ".join([*evening, "None of those has an outcome."]))
    warnings = list(evening)
    if lost := int((audited & ~answered).sum()):
        warnings.append(
            Caveat(
                f"Audits with no outcome were left out: {lost:,}. If hard parts are the last to be "
                "inspected, certificates will promise too much: export with an `until` by which "
                "all were answered."
            )
        )
    own = (*LEADING, OPTIONS, *[WARNINGS] * _has_own_warnings(table))
    columns = {
        feature_name(_as_sent(name)): table[name][answered].map(_as_sent)
        for name in table.columns
        if name not in own and not is_score(name) and not name.startswith(CONTEXT)
    }
    for name in segments:
        if CONTEXT + name in table.columns:
            logged = table[CONTEXT + name][answered].map(_as_sent)
            columns[name] = logged.where(as_text(logged) != "", columns.get(name, ""))
    target = target or (f"true {OUTCOME}" if OUTCOME in columns else OUTCOME)
    columns[target] = table[OUTCOME][answered].map(_as_sent)
    unsent = tuple(name for name, cells in columns.items() if (as_text(cells) == "").all())
    times = None
    if AT in table:  # A batch has one time, and its ids then give the order.
        times = np.lexsort((_ids(table), read_times(table[AT]))).argsort()[answered].astype(float)
    log = audited[answered], parts[answered], times
    return Export(pd.DataFrame(columns), target, *log, unsent, tuple(warnings), tuple(evening))


def _thin_audits(table: pd.DataFrame, audited: Bools, is_first: Bools) -> tuple[Bools, list[str]]:
    """The audits (n,) that are an even sample of the export's period, and what was left out."""
    if (chances := find_uneven_chances(table)) is None:
        return audited, []
    ids = _ids(table).astype(np.int64)
    rows = np.flatnonzero(is_first)[ids[is_first].argsort(kind="stable")]
    starts = np.flatnonzero(np.diff(chances[rows], prepend=-1))
    shares, parts = chances[rows][starts], np.diff(starts, append=len(rows)).astype(np.float64)
    if audited[rows].all():  # The export was filtered, and each row stands for several parts.
        parts /= np.where(shares > 0, shares, 1)
    period = Stretches(np.append(ids[rows][starts], ids[rows][-1] + 1), shares, parts)
    sample = period.evened(may_start_late=False)
    thinned = audited.copy()
    thinned[audited] = kept = sample.keeps(ids[audited].tolist(), chances[audited])
    notes: list[str] = [Caveat(word_never_drawn(period.never_drawn))] if period.never_drawn else []
    if not kept.all():
        remedy = "To use all of one stretch, export it with `since` and `until`."
        notes.append(f"{sample.describe(kept)} {remedy}")
    return thinned, notes


def _find_parts(table: pd.DataFrame) -> tuple[Ints, Bools]:
    """(n,) one number for each part, and (n,) whether a row is its part's first."""
    alone = np.arange(len(table))
    refs = as_text(table["ref"]).to_numpy() if "ref" in table else np.full(len(table), "")
    codes, names = pd.factorize(refs)
    is_named = (refs != "") & name_parts(len(names), int((refs != "").sum()))
    parts = np.where(is_named, len(table) + codes, alone)
    order = np.argsort(_ids(table), kind="stable")
    is_first = np.isin(alone, order[np.unique(parts[order], return_index=True)[1]])
    if _RETEST_OF in table:  # Its first decision may precede the export.
        is_first &= ~is_named | (as_text(table[_RETEST_OF]) == "").to_numpy()
    return parts, is_first


def _ids(table: pd.DataFrame) -> Floats:
    return parse_numbers(table["id"])[0] if "id" in table else np.zeros(len(table))


def require_outcome_target(table: pd.DataFrame, target: str) -> None:
    if find_columns(list(table.columns), [target], "the table") != [OUTCOME]:
        raise InvalidInput(
            f"The table is an export of decisions, whose true classes are in {quote(OUTCOME)} and "
            f"not in {quote(target)}. Give " + option("target", OUTCOME) + "."
        )


def _has_own_warnings(table: pd.DataFrame) -> bool:
    """The log's `warnings` are lists, and precede the scores. A feature of that name follows."""
    names = list(table.columns)
    if WARNINGS not in names:
        return False
    if FEATURES + WARNINGS in names:
        return True
    earlier = names[: names.index(WARNINGS)]
    follows_scores = any(is_score(name) for name in earlier)
    return not follows_scores and bool(as_text(table[WARNINGS]).str.startswith("[").any())


def _as_sent(cell: str) -> str:
    """The cell without the apostrophe that the export put before a formula."""
    return cell[1:] if isinstance(cell, str) and spreadsheet_cell(cell[1:]) == cell else cell
