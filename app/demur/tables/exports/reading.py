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
from demur.tables.exports.chances import thin_audits
from demur.tables.exports.columns import (
    CHANCE,
    LEADING,
    OPTIONS,
    OUTCOME,
    WARNINGS,
    feature_name,
    is_score,
)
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
    chances  (n,) the chance with which each was drawn, or 0 if it is no audit
    floor    the least chance above 0 that any part had
    parts    (n,) one number for the decisions of one `ref`
    times    (n,) numbers that rise with the time of each
    unsent   the columns that no request filled
    """

    table: pd.DataFrame
    target: str
    audited: Bools
    chances: Floats
    floor: float
    parts: Ints
    times: Floats | None
    unsent: tuple[str, ...]
    warnings: tuple[str, ...]


def is_export(table: pd.DataFrame) -> bool:
    return _TELLTALE.issubset(table.columns)


def find_audits(table: pd.DataFrame) -> tuple[Bools, Bools]:
    """Which rows (n,) were drawn for audit, and which (n,) have an outcome."""
    audited = as_text(table["audit"]).str.casefold().isin(["true", "1"]).to_numpy()
    return audited, (as_text(table[OUTCOME]) != "").to_numpy()


def find_chances(table: pd.DataFrame) -> Floats | None:
    """Each row's chance of an audit (n,), unless the export lacks the column."""
    if CHANCE not in table:
        return None
    chances = parse_numbers(table[CHANCE])[0]
    is_valid = (chances >= 0) & (chances <= 1) & ((chances > 0) | ~find_audits(table)[0])
    if is_valid.all():
        return chances
    if len(np.unique(chances[is_valid & (chances > 0)])) > 1:
        raise InvalidInput(
            f"The parts of this export had different chances of an audit, but {quote(CHANCE)} "
            f"gives none for {(~is_valid).sum():,} of its rows. Its audits cannot be made a fair "
            "sample: export again, and leave that column as it is."
        )
    return None


def read_export(
    table: pd.DataFrame, target: str | None = None, segments: Sequence[str] = ()
) -> Export:
    """The rows that have an outcome. `target` renames its column, to match another table's.

    Of the context, only the `segments` are kept.
    """
    table = number_rows(table)
    drawn, answered = find_audits(table)
    parts, is_first = _find_parts(table)
    drawn = drawn & is_first  # Parts that are sent again are no fair sample.
    if not (drawn & answered).any():
        remedy = "Record their" if drawn.any() else "Give the policy an `audit` share, record the"
        raise InvalidInput(
            f"No audit in this export of decisions has an outcome (audits: {drawn.sum():,}). Only "
            "audits are drawn at random, so no other row may tune, certify or give a rate. "
            f"{remedy} outcomes with POST /outcomes, and export again."
        )
    chances = find_chances(table)
    chances = np.ones(len(table)) if chances is None else chances
    audited, warnings = _even_sample(_ids(table), chances, drawn, is_first)
    if not (audited & answered).any():
        raise InvalidInput(" ".join([*warnings, "None of those has an outcome."]))
    if lost := int((drawn & ~answered).sum()):
        warnings.append(
            Caveat(
                f"Audits with no outcome were left out: {lost:,} of {drawn.sum():,}. If hard parts "
                "are the last to be inspected, every figure and certificate is too good: record "
                "their outcomes, or export with an `until` by which all were answered."
            )
        )
    own = (*LEADING, WARNINGS, OPTIONS)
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
    floor = float(chances[is_first & (chances > 0)].min())
    log = audited[answered], (chances * drawn)[answered], floor, parts[answered], times
    return Export(pd.DataFrame(columns), target, *log, unsent, tuple(warnings))


def _even_sample(
    ids: Floats, chances: Floats, drawn: Bools, is_first: Bools
) -> tuple[Bools, list[str]]:
    """The audits (n,) that are an even sample of the export's period, and what was left out."""
    rows = np.flatnonzero(is_first)[ids[is_first].argsort(kind="stable")]
    numbers = ids[rows].astype(np.int64)
    sample = thin_audits(numbers, chances[rows], drawn[rows], may_start_late=False)
    remedy = "If only the policy's share changed, export one stretch with `since` and `until`."
    return np.isin(np.arange(len(ids)), rows[sample.kept]), sample.notes(remedy)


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
    """(n,) the decisions' ids, or the rows' order if any is missing."""
    if "id" in table and np.isfinite(ids := parse_numbers(table["id"])[0]).all():
        return ids
    return np.arange(1.0, len(table) + 1)


def require_outcome_target(table: pd.DataFrame, target: str) -> None:
    if find_columns(list(table.columns), [target], "the table") != [OUTCOME]:
        raise InvalidInput(
            f"The table is an export of decisions, whose true classes are in {quote(OUTCOME)} and "
            f"not in {quote(target)}. Give " + option("target", OUTCOME) + "."
        )


def _as_sent(cell: str) -> str:
    """The cell without the apostrophe that the export put before a formula."""
    return cell[1:] if isinstance(cell, str) and spreadsheet_cell(cell[1:]) == cell else cell
