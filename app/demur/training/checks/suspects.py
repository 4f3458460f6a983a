"""Stops a fit at columns that seem to leak the class, or to be swapped, until the user decides."""

import numpy as np

from demur.errors import InvalidInput
from demur.messages import Caveat, option
from demur.tables.cells import quote, quote_all
from demur.tables.schema.labelled import LabelledRows
from demur.training.checks.leaks import FEWEST_SEPARATED, find_leaks, find_separators
from demur.training.checks.swaps import find_swaps
from demur.training.splits.splitting import Split

MOST_NAMED = 12


def check_columns(rows: LabelledRows, split: Split) -> list[Caveat]:
    """The caveats for the suspects that stay. The certify rows have no say."""
    return _check_scores(rows, split) if rows.schema.members else _check_features(rows, split)


def _check_features(rows: LabelledRows, split: Split) -> list[Caveat]:
    features = [rows.schema.features[j] for j in rows.own_columns]
    x, labels = rows.x[split.fitted][:, rows.own_columns], rows.labels[split.fitted]
    numbers = [each.kind == "number" for each in features]
    leaks = [features[j].name for j in find_leaks(x, labels, numbers)]
    if unsettled := [name for name in leaks if name not in rows.vouched]:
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


def _check_scores(rows: LabelledRows, split: Split) -> list[Caveat]:
    x, labels = rows.x[split.fitted], rows.labels[split.fitted]
    swaps = [
        (rows.schema.names[columns[place]], rows.classes[label])
        for columns in rows.schema.members
        for label, place in find_swaps(x[:, columns], labels)
    ]
    if not swaps:
        return _check_flawless(rows, split)
    named = ", ".join(
        f"{quote(name)} fits the class {quote(of)}" for name, of in swaps[:MOST_NAMED]
    )
    rest = f", and {len(swaps) - MOST_NAMED} more" if len(swaps) > MOST_NAMED else ""
    found = f"Columns of probabilities seem swapped: {named}{rest}."
    if not any(name in rows.vouched for name, _ in swaps):
        raise InvalidInput(
            f"{found} Name them in the order in which your model gives its classes, here and in "
            "requests. If they are right as they are, say so with "
            + option("feature", swaps[0][0])
            + "."
        )
    return [Caveat(f"{found} Limits hold only if requests name them as the table does.")]


def _check_flawless(rows: LabelledRows, split: Split) -> list[Caveat]:
    x, labels = rows.x[split.fitted], rows.labels[split.fitted]
    top = x[:, np.array(rows.schema.members)].mean(axis=1).argmax(axis=1)
    if (top != labels).any() or len(labels) - np.bincount(labels).max() < FEWEST_SEPARATED:
        return []
    return [
        Caveat(
            f"Your model is right on all {len(labels):,} tune rows. If it was trained on the rows "
            "of this table, limits promise too much: score rows that it never saw."
        )
    ]
