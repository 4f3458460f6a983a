"""Warnings of what, in a table, would weaken a model or void its certificates."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from demur.arrays import Bools, Floats, Ints
from demur.messages import Caveat, Message, option
from demur.tables.cells import quote, quote_all
from demur.tables.labelled.rows import CERTIFY_FILE, LabelledTable
from demur.training.checks.leaks import check_features
from demur.training.checks.swaps import check_scores
from demur.training.sources.scaling import find_codes, fit_scaler, is_wild
from demur.training.splits.splitting import MOST_AUDITS_HELD_OUT, Split, known_from_audits_alone

SMALL_CLASS = 10
NOTABLE_LONE_ROWS = 0.005
NOTABLE_LIKENESS, LIKENESS_LEVEL = 0.1, 1e-4  # As a correlation between the rows of a lot.
NOTABLE_SHARED_LOTS = 0.1  # Of a certify file's rows.
NOTABLE_UNEVENNESS = 0.5  # The standard deviation of the sizes of lots, over their mean.

CODE_DEVIATIONS = 10.0  # Nearer than this, 999 may well be a reading.
MOST_COLUMNS = 5
MOST_VALUES = 4
_DECLARE = " If such a value stands for no reading, declare it with " + option("missing") + "."


def find_cautions(rows: LabelledTable, split: Split) -> list[str]:
    """Everything that the user should know about this split of these rows.

    Raises InvalidInput at a column that the user must decide on first.
    """
    checks = _small_classes, _absent_classes, _lone_rows, _ungrouped_lots, _uneven_lots
    found = [caution for check in checks if (caution := check(rows, split))]
    check_columns = check_scores if rows.schema.members else check_features
    return [*check_columns(rows, split), *split.notes, *found]


def _verb(split: Split) -> str:
    return "certified" if len(split.certify) else "cross-validated"


def _small_classes(rows: LabelledTable, split: Split) -> str | None:
    counts = np.bincount(rows.labels[split.kept], minlength=len(rows.classes))
    small = [name for name, count in zip(rows.classes, counts, strict=True) if count < SMALL_CLASS]
    if not small:
        return None
    return (
        f"Classes with fewer than {SMALL_CLASS} rows: {quote_all(small)}. The model can learn "
        f"little of them, and no useful limit on them can be {_verb(split)}."
    )


def _absent_classes(rows: LabelledTable, split: Split) -> str | None:
    tested = split.certify if len(split.certify) else split.out_of_fold
    present = set(rows.labels[tested].tolist())
    absent = [name for label, name in enumerate(rows.classes) if label not in present]
    if not absent:
        return None
    if not len(split.certify):
        return f"Classes with no row in a fold: {quote_all(absent)}. No limit on them can be set."
    return f"Classes with no certify rows: {quote_all(absent)}. No limit on them can be certified."


def _lone_rows(rows: LabelledTable, split: Split) -> str | None:
    """A class's only row must train. By Good and Turing, as many new rows are of unseen classes."""
    counts = np.bincount(rows.labels[split.kept])
    share = np.count_nonzero(counts == 1) / counts.sum()
    cause = "rows are the only one of their class, so none like them is held out"
    if rows.audited is not None:
        if rows.schema.members:  # Nothing is trained, so every audit is free to certify.
            return None
        audits = np.bincount(rows.labels[rows.audited], minlength=len(rows.classes))
        is_scarce = (audits > 0) & (audits * (1 - MOST_AUDITS_HELD_OUT) < 1)
        must_train = is_scarce & known_from_audits_alone(rows, split.kept, rows.lots)
        share = np.count_nonzero(must_train) / audits.sum()
        cause = "audits must train, since their class has hardly any other row, and cannot certify"
    if share < NOTABLE_LONE_ROWS or rows.reserved.any():
        return None
    return Caveat(
        f"{share:.1%} of the {cause}. Overall error may be higher than {_verb(split)} by about as "
        "much: merge the rarest classes into one."
    )


def _ungrouped_lots(rows: LabelledTable, split: Split) -> str | None:
    """Only the user knows whether such a column's values will come again, as a machine's do."""
    kept, found = split.kept, []
    for name, lots in rows.possible_lots.items():
        is_shared = np.isin(lots[rows.reserved], lots[split.fitted])
        if len(is_shared) and is_shared.mean() < NOTABLE_SHARED_LOTS:
            continue
        features = rows.schema.features
        columns = [
            j for j, each in enumerate(features) if each.kind == "number" and each.name != name
        ]
        if columns and _are_alike(rows.x[kept][:, columns], rows.labels[kept], lots[kept]):
            found.append(name)
    if not found:
        return None
    return Caveat(
        f"Rows are alike where they share a value of {quote_all(found)}. If new parts will have "
        "new values there, as they come in new lots, limits promise too much: name that column "
        "with --group."
    )


def _are_alike(x: Floats, labels: Ints, lots: Ints) -> bool:
    """By a one-way analysis of variance, of each column's ranks within the classes."""
    ranks = pd.DataFrame(x).groupby(labels).rank(pct=True).fillna(0.5)
    means = ranks.groupby(lots).transform("mean")
    between, within = len(np.unique(lots)) - 1, len(lots) - len(np.unique(lots))
    if not (between and within):
        return False
    spread, rest = (
        ((means - ranks.mean()) ** 2).sum() / between,
        ((ranks - means) ** 2).sum() / within,
    )
    ratio = (spread / np.maximum(rest, 1e-12)).to_numpy()
    likeness = (ratio - 1) / (ratio - 1 + len(lots) / (between + 1))
    is_sure = fdtrc(between, within, ratio) < LIKENESS_LEVEL / x.shape[1]
    return bool((is_sure & (likeness > NOTABLE_LIKENESS)).any())


def _uneven_lots(rows: LabelledTable, split: Split) -> str | None:
    if rows.lots is None:
        return None
    sizes = np.bincount(rows.lots)
    if sizes.std() < NOTABLE_UNEVENNESS * sizes.mean():
        return None
    return Caveat(
        f"Lots hold from {sizes.min():,} to {sizes.max():,} rows. Certificates allow for the "
        "largest held-out lot, so they need more lots than even ones would, and do not cover a "
        "lot that is larger still."
    )


def warn_of_columns(rows: LabelledTable, train: Ints) -> list[str]:
    """Of wild cells, codes for no reading, and constants.

    Every row is judged by the scaling of the train rows, as the model will judge it.
    """
    scaler = fit_scaler(rows.x[train])
    wild = is_wild(scaler.standardise(rows.x), rows.x)
    far: dict[str, tuple[int, Message]] = {}
    constants: dict[str, float] = {}
    for j, feature in enumerate(rows.schema.features):
        column, present = rows.x[:, j], ~np.isnan(rows.x[:, j])
        if feature.kind != "number" or not present[train].any():
            continue
        tame = column[train][present[train] & ~wild[train, j]]
        if len(tame) and not np.ptp(tame):
            constants[feature.name] = tame[0]
        codes = np.zeros(len(column), bool)
        codes[present] = find_codes(column[present], CODE_DEVIATIONS)
        if (common := codes & ~wild[:, j]).any():
            effect = "The model takes them for measurements, which blurs the others."
            far[feature.name] = common.sum(), _far_cells(rows, j, common, effect)
        elif wild[:, j].any():
            effect = "The scaling leaves them out, and rows with such a cell are novel."
            far[feature.name] = wild[:, j].sum(), _far_cells(rows, j, wild[:, j], effect)
    worst = sorted(far, key=lambda name: -far[name][0])
    warnings = [far[name][1] for name in worst[:MOST_COLUMNS]]
    if others := worst[MOST_COLUMNS:]:
        warnings.append(f"More columns have such cells: {quote_all(others)}." + Message())
    if constants:
        warnings.append(_constant_columns(constants))
    return list(map(str, warnings))


def _far_cells(rows: LabelledTable, j: int, cells: Bools, effect: str) -> Message:
    places = np.flatnonzero(cells)
    values, firsts, counts = np.unique(rows.x[places, j], return_index=True, return_counts=True)
    found = []
    for k in np.argsort(-counts, kind="stable")[:MOST_VALUES]:
        first = places[firsts[k]]
        row = f"row {rows.row_numbers[first]}" + f" of {CERTIFY_FILE}" * bool(rows.reserved[first])
        where = row if counts[k] == 1 else f"{counts[k]:,} cells, first in {row}"
        found.append(f"{_show(values[k])} in {where}")
    if len(values) > MOST_VALUES:
        found.append(f"and {len(values) - MOST_VALUES:,} more")
    name = quote(rows.schema.names[j])
    return (
        f"Column {name} has values far from all its others: {'; '.join(found)}. {effect}" + _DECLARE
    )


def _constant_columns(constants: dict[str, float]) -> Message:
    if len(constants) == 1:
        [(name, value)] = constants.items()
        found = f"Column {quote(name)} is constant in the train rows, at {_show(value)}"
    else:
        found = f"Columns {quote_all(list(constants))} are constant in the train rows"
    return (
        f"{found}, so the model knows nothing of other values there. If those would be harmless, "
        "leave such a column out with " + option("ignore") + "."
    )


def _show(value: float) -> str:
    """With every digit, so that it can be declared as it is shown."""
    return repr(float(value)).removesuffix(".0")
