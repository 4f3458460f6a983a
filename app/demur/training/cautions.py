"""Warnings of what, in a table, would weaken a model or void its certificates."""

import numpy as np
from scipy.stats import chi2_contingency

from demur.arrays import Ints
from demur.tables.cells import quote, quote_all
from demur.tables.labelled import LabelledRows
from demur.training.leaks import find_leaks
from demur.training.near_copies import share_of_near_copies
from demur.training.splitting import (
    MOST_AUDITS_HELD_OUT,
    Split,
    index_copies,
    known_from_audits_alone,
)
from demur.training.swaps import find_swaps

SMALL_CLASS = 10
NOTABLE_COPIES = 0.01
NOTABLE_NEAR_COPIES = 0.05
NOTABLE_LONE_ROWS = 0.005
NOTABLE_UNEVENNESS = 0.5  # The standard deviation of the sizes of lots, over their mean.
MOST_NAMED = 12
STRETCHES = 5
SHIFT_LEVEL = 1e-3


def find_cautions(rows: LabelledRows, split: Split) -> list[str]:
    """Everything that the user should know about this split of these rows."""
    # Probabilities are meant to tell the class, and those of different rows may well be equal.
    # The same goes for what an encoder makes of a picture, whose copies have been sought already.
    is_derived = rows.schema.members or rows.schema.picture_names
    spared = (_leaks, _shared_copies, _near_copies) if is_derived else ()
    checks = (
        _swapped_columns,
        _leaks,
        _dropped_copies,
        _small_classes,
        _absent_classes,
        _lone_rows,
        _shared_copies,
        _near_copies,
        _shared_lots,
        _uneven_lots,
        _shift,
    )
    return [caution for check in checks if check not in spared and (caution := check(rows, split))]


def class_mix_shifts(labels: Ints) -> bool:
    """Whether the class mix differs between stretches of a file that is not sorted by class.

    Pearson's test, on the classes that are large enough for it. A sorted file, which changes
    class far less often than chance would, says nothing of time.
    """
    counts = np.bincount(labels)
    changes_by_chance = len(labels) * (1 - np.square(counts / len(labels)).sum())
    if np.count_nonzero(np.diff(labels)) < max(len(counts), 0.1 * changes_by_chance):
        return False
    large = counts >= 5 * STRETCHES
    if large.sum() < 2:
        return False
    stretches = np.array_split(labels[large[labels]], STRETCHES)
    observed = np.array([np.bincount(each, minlength=len(counts))[large] for each in stretches])
    return bool(chi2_contingency(observed).pvalue < SHIFT_LEVEL)


def _verb(split: Split) -> str:
    return "certified" if len(split.certify) else "cross-validated"


def _swapped_columns(rows: LabelledRows, split: Split) -> str | None:
    tune = split.fitted if split.folds else split.tune
    findings = [
        f"{quote(rows.schema.names[columns[place]])} fits the class {quote(rows.classes[label])}"
        for columns in rows.schema.members
        for label, place in find_swaps(rows.x[tune][:, columns], rows.labels[tune])
    ]
    if not findings:
        return None
    rest = f", and {len(findings) - MOST_NAMED} more" if len(findings) > MOST_NAMED else ""
    return (
        f"Columns of probabilities seem swapped: {', '.join(findings[:MOST_NAMED])}{rest}. Name "
        "them in the order in which your model gives its classes, here and in requests."
    )


def _leaks(rows: LabelledRows, split: Split) -> str | None:
    fitted = split.fitted
    leaks = [rows.schema.names[j] for j in find_leaks(rows.x[fitted], rows.labels[fitted])]
    if not leaks:
        return None
    return (
        f"Columns that may give the class away: {quote_all(leaks)}. Their values come with one "
        "class alone. If they are filled in only once the class is known, the model will "
        "fail on new rows whatever is certified: leave them out with --ignore."
    )


def _dropped_copies(rows: LabelledRows, split: Split) -> str | None:
    dropped = len(rows.labels) - len(split.kept)
    if dropped and rows.audited is not None:
        return f"Rows dropped, being copies, or no audits and unable to train: {dropped:,}."
    return f"Rows dropped as copies of others: {dropped:,}." if dropped else None


def _small_classes(rows: LabelledRows, split: Split) -> str | None:
    counts = np.bincount(rows.labels[split.kept], minlength=len(rows.classes))
    small = [name for name, count in zip(rows.classes, counts, strict=True) if count < SMALL_CLASS]
    if not small:
        return None
    return (
        f"Classes with fewer than {SMALL_CLASS} rows: {quote_all(small)}. The model can learn "
        f"little of them, and no useful limit on them can be {_verb(split)}."
    )


def _absent_classes(rows: LabelledRows, split: Split) -> str | None:
    tested = split.certify if len(split.certify) else split.out_of_fold
    present = set(rows.labels[tested].tolist())
    absent = [name for label, name in enumerate(rows.classes) if label not in present]
    if not absent:
        return None
    if not len(split.certify):
        return f"Classes with no row in a fold: {quote_all(absent)}. No limit on them can be set."
    return f"Classes with no certify rows: {quote_all(absent)}. No limit on them can be certified."


def _lone_rows(rows: LabelledRows, split: Split) -> str | None:
    """A class's only row must train. By Good and Turing, as many new rows are of unseen classes."""
    counts = np.bincount(rows.labels[split.kept])
    share = np.count_nonzero(counts == 1) / counts.sum()
    cause = "rows are the only one of their class, so none like them is held out"
    if rows.audited is not None:
        if rows.schema.members:  # Nothing is trained, so every audit is free to certify.
            return None
        audits = np.bincount(rows.labels[rows.audited], minlength=len(rows.classes))
        is_scarce = (audits > 0) & (audits * (1 - MOST_AUDITS_HELD_OUT) < 1)
        must_train = is_scarce & known_from_audits_alone(rows, split.kept)
        share = np.count_nonzero(must_train) / audits.sum()
        cause = "audits must train, since their class has hardly any other row, and cannot certify"
    if share < NOTABLE_LONE_ROWS or rows.reserved.any():
        return None
    return (
        f"{share:.1%} of the {cause}. Overall error may be higher than {_verb(split)} by about as "
        "much: merge the rarest classes into one."
    )


def _tested(split: Split) -> tuple[Split, str, str]:
    """A split whose last rows test limits, what to call them, and what to call such limits."""
    if len(split.certify):
        return split, "the certify rows", "certificates"
    return split.folds[0], "a fold's rows", "cross-validated limits"


def _shared_copies(rows: LabelledRows, split: Split) -> str | None:
    split, tested, promises = _tested(split)
    copies = index_copies(rows)
    share = np.isin(copies[split.certify], copies[split.fitted]).mean()
    if share < NOTABLE_COPIES:
        return None
    return (
        f"{share:.0%} of {tested} are copies of train or tune rows. Unless new rows will "
        f"repeat old ones as often, {promises} will promise too much: drop the copies with "
        "--deduplicate."
    )


def _near_copies(rows: LabelledRows, split: Split) -> str | None:
    """Exact copies have a warning of their own, so each counts once, and not as held out."""
    split, tested, promises = _tested(split)
    order = np.concatenate([split.fitted, split.certify])
    firsts = order[np.unique(index_copies(rows)[order], return_index=True)[1]]
    fitted, certify = np.intersect1d(split.fitted, firsts), np.intersect1d(split.certify, firsts)
    numbers = [j for j, feature in enumerate(rows.schema.features) if feature.kind == "number"]
    share = share_of_near_copies(rows.x, numbers, rows.labels, rows.lots, fitted, certify)
    if share < NOTABLE_NEAR_COPIES:
        return None
    remedy = "name the column that tells the part or its lot with --group"
    if rows.lots is not None:
        remedy = "give --group a column that keeps all the rows of a part together"
    if rows.reserved.any():
        remedy = f"keep each part in one file, and {remedy}"
    return (
        f"{share:.0%} or more of {tested} seem to be near-copies of train or tune rows, "
        f"as when a part is measured several times. {promises.capitalize()} will promise too much "
        f"for new parts: {remedy}."
    )


def _shared_lots(rows: LabelledRows, split: Split) -> str | None:
    if rows.lots is None:
        return None
    if not len(shared := np.intersect1d(rows.lots[split.certify], rows.lots[split.fitted])):
        return None
    return (
        f"Lots that are in both the table and the certify file: {len(shared):,}. Certificates "
        "assume new lots, and will promise too much: keep each lot in one file."
    )


def _uneven_lots(rows: LabelledRows, split: Split) -> str | None:
    if rows.lots is None:
        return None
    sizes = np.bincount(rows.lots)
    if sizes.std() < NOTABLE_UNEVENNESS * sizes.mean():
        return None
    return (
        f"Lots hold from {sizes.min():,} to {sizes.max():,} rows. Certificates allow for the "
        "largest held-out lot, so they need more lots than even ones would, and do not cover a "
        "lot that is larger still."
    )


def _shift(rows: LabelledRows, split: Split) -> str | None:
    """Lots differ by their nature, so with --group their first rows stand for them."""
    order = split.kept
    if rows.lots is not None:
        order = order[np.sort(np.unique(rows.lots[order], return_index=True)[1])]
    if rows.reserved.any() or not class_mix_shifts(rows.labels[order]):
        return None
    grouping = ", or name the column of lots with --group" if rows.lots is None else ""
    return (
        "The class mix shifts along the table. If its rows are in order of time, new rows may not "
        f"be like the certify rows: certify on the latest ones with --certify{grouping}."
    )
