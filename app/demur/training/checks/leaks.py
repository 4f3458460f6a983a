"""Finds columns that give the class away, such as a defect code that inspection fills in."""

from collections.abc import Sequence

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.errors import InvalidInput
from demur.messages import Caveat, option
from demur.tables.cells import quote_all
from demur.tables.labelled.rows import LabelledTable
from demur.training.splits.splitting import Split

# The share of a value's rows that have one class. A code may be mistyped, but a measurement that
# is nearly always right is only a good one.
CODE_PURITY, MEASURE_PURITY = 0.95, 0.99
TELLING = 0.9  # The share of the rows off the commonest value whose value must be pure.
COVERAGE = 0.05  # Of the class's rows, which pure values must mark between them.
LOG_CHANCE = np.log(1e-9)
FEW_VALUES = 20
# A code that is sometimes wrong leaves this share of the errors of a guess, which must be many.
MOST_ERRORS_LEFT, FEWEST_ERRORS = 0.25, 30
FEWEST_SEPARATED = 100  # The rows on each side of a gap that no measurement would leave.
MOST_NAMED = 12


def check_features(rows: LabelledTable, split: Split) -> list[Caveat]:
    """Stops the fit at a leak until the user decides. The certify rows have no say."""
    features = [rows.schema.features[j] for j in rows.own_columns]
    x, labels = rows.x[split.fitted][:, rows.own_columns], rows.labels[split.fitted]
    numbers = [each.kind == "number" for each in features]
    leaks = [features[j].name for j in find_leaks(x, labels, numbers)]
    if unsettled := [name for name in leaks if name not in rows.kept_features]:
        raise InvalidInput(
            f"Columns that seem to give the class away: {quote_all(unsettled, most=MOST_NAMED)}. "
            "Their values all but name it, or come only with defects. If a column is filled "
            "in once the class is known, the model would fail on the line whatever it certified: "
            "leave it out with "
            + option("ignore")
            + ". If it is known before the part is decided, keep it with "
            + option("feature")
            + "."
        )
    flawless = [features[j].name for j in find_separators(x, labels) if numbers[j]]
    if not (suspects := list(dict.fromkeys(leaks + flawless))):
        return []
    return [
        Caveat(
            f"Columns that may give the class away: {quote_all(suspects, most=MOST_NAMED)}. Limits "
            "hold only if these are known before a part is decided, just as the table has them."
        )
    ]


def find_leaks(x: Floats, labels: Ints, are_numbers: Sequence[bool]) -> list[int]:
    """The columns of x (n, d) whose values, but for the commonest, each come with one class.

    The commonest is spared because it is the "no" of a flag. A class that holds most rows does
    not count by itself, since a machine that never fails is no leak. All the others count as one
    too, since a repair is for any defect. A code, or an empty cell, may also be wrong now and then.
    """
    is_other = (labels != np.bincount(labels).argmax()).astype(np.int64)
    leaks = []
    for j, (column, is_number) in enumerate(zip(x.T, are_numbers, strict=True)):
        distinct, values = np.unique(column, return_inverse=True)
        usual = values == np.bincount(values).argmax()
        # A measurement spreads each class over several values. A code has one that says "none".
        has_none = (np.bincount(labels, usual) > TELLING * np.bincount(labels)).any()
        is_short = len(distinct) <= max(FEW_VALUES, 2 * labels.max() + 2)
        is_code = not is_number or (is_short and has_none)
        views = [
            (np.where(np.isnan(column), 2, usual & (has_none | (column == 0))), MEASURE_PURITY)
        ]
        views += [(values, CODE_PURITY)] * bool(is_code)
        marks = values if is_code else np.isnan(column).astype(np.int64)
        if any(
            _nearly_decides(marks, each) or any(_tells(*view, each) for view in views)
            for each in (labels, is_other)
        ):
            leaks.append(j)
    return leaks


def find_separators(x: Floats, labels: Ints) -> list[int]:
    """The columns of x (n, d) on which no two classes overlap, though the rows are many.

    Beside a class that holds most rows, all the others count as one, and may overlap it a little.
    """
    counts = np.bincount(labels)
    if counts.sum() - counts.max() < FEWEST_SEPARATED:
        return []
    if counts.max() >= max(FEWEST_SEPARATED, len(labels) / 2):
        is_other = labels != counts.argmax()
        return [j for j, column in enumerate(x.T) if _hardly_overlap(column, is_other)]
    changes = [np.count_nonzero(np.diff(labels[np.lexsort((-labels, each))])) for each in x.T]
    return [
        j
        for j, column in enumerate(x.T)
        if changes[j] < np.count_nonzero(counts) and _is_pure(column, labels)
    ]


def _hardly_overlap(column: Floats, is_other: Bools) -> bool:
    """An empty cell counts as the highest value."""
    values = np.nan_to_num(column, nan=np.inf)
    ends = 1 - MEASURE_PURITY, MEASURE_PURITY
    one, other = (np.quantile(values[e], ends, method="nearest") for e in (is_other, ~is_other))
    return bool(one[1] < other[0] or other[1] < one[0])


def _is_pure(column: Floats, labels: Ints) -> bool:
    values = np.unique(column, return_inverse=True)[1]
    return len(np.unique(values * (labels.max() + 1) + labels)) == int(values.max()) + 1


def _nearly_decides(values: Ints, labels: Ints) -> bool:
    """Whether a row's class is that of most other rows with its value."""
    counts = np.bincount(labels)
    pairs, together = np.unique(values * len(counts) + labels, return_counts=True)
    value, label = np.divmod(pairs, len(counts))
    most = np.zeros(values.max() + 1, np.int64)
    np.maximum.at(most, value, together * ((together > 1) | (label == counts.argmax())))
    guessed_wrong = len(labels) - counts.max()
    left = len(labels) - most.sum()
    return bool(guessed_wrong >= FEWEST_ERRORS and left <= MOST_ERRORS_LEFT * guessed_wrong)


def _tells(values: Ints, purity: float, labels: Ints) -> bool:
    counts = np.bincount(labels)
    shares = np.maximum(counts, 1) / len(labels)
    notable: Bools = (counts > 0) & (counts <= len(labels) - counts)
    pairs, together = np.unique(values * len(counts) + labels, return_counts=True)
    value, label = np.divmod(pairs, len(counts))
    sizes = np.bincount(values)
    pure = together >= purity * sizes[value]
    is_marked = pure & (together * np.log(shares[label]) < LOG_CHANCE)
    marked = np.bincount(label, together * is_marked, len(counts))
    sizes[sizes.argmax()] = 0
    telling = sizes[value[pure]].sum() >= TELLING * sizes.sum()
    return bool(telling and (notable & (marked >= COVERAGE * counts)).any())
