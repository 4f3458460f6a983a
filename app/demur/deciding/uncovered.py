"""What a decision says of a row that no certificate covers."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from demur.arrays import Bools, Floats
from demur.deciding.batch import Batch
from demur.model.model import Model
from demur.model.scoring.scores import Scores
from demur.rules.rule.answers import Answers, decide
from demur.rules.rule.cells import Cells
from demur.rules.rule.menu import REJECT
from demur.rules.rule.rule import Rule
from demur.tables.cells import quote, quote_all
from demur.tables.schema.features import is_unseen

MOST_WARNINGS = 5  # For one row. A last one names the other columns.


def name_columns(model: Model, batch: Batch, uncovered: Bools) -> Sequence[list[str]]:
    """The batch's warnings, with one more for each column at fault in the `uncovered` rows (n,)."""
    warnings, rows = list(batch.warnings), np.flatnonzero(uncovered)
    x = batch.x[rows]
    # `Schema.encode` has warned of these, as it does under any rule.
    never_missing = np.array([feature.never_missing for feature in model.schema.features])
    unnamed = model.uncovered_columns(x) & ~is_unseen(x) & ~(np.isnan(x) & never_missing)
    for row, values, at_fault in zip(rows.tolist(), x, unnamed, strict=True):
        columns = np.flatnonzero(at_fault).tolist()
        added = [_warning(model, column, values) for column in columns[:MOST_WARNINGS]]
        if others := [model.schema.names[column] for column in columns[MOST_WARNINGS:]]:
            promise = model.schema.promise.lower()
            added.append(f"Nor does {promise} cover the values of {quote_all(others)}.")
        warnings[row] = [*warnings[row], *added]
    return warnings


def with_earlier_reasons(answers: Answers, rule: Rule, scores: Scores) -> Answers:
    """For a bundle of format 1: a row that it rejected in any case keeps the reason that it had."""
    earlier = decide(replace(rule, rejects_uncovered=False), scores)
    return replace(answers, novel=np.where(earlier.kind == REJECT, earlier.novel, answers.novel))


def _warning(model: Model, column: int, row: Floats) -> str:
    coverage, value = model.scorer.coverage_of(row), row[column]
    assert coverage
    low, high = coverage.low[column], coverage.high[column]
    if math.isnan(value) and coverage.missing[column]:
        fault = "is missing along with the others, as in few train rows or none"
    elif math.isnan(value):
        fault = "is missing, which it was in few train rows or none"
    elif low > high:
        fault = f"is {value:.9g}, but it was empty in the train rows"
    elif math.isclose(low, high, rel_tol=1e-6):
        fault = f"is {value:.9g}, but it was constant at {(low + high) / 2:.9g} in the train rows"
    else:
        fault = f"is {value:.9g}, far {'below' if value < low else 'above'} the train rows' values"
    name, promise = quote(model.schema.names[column]), model.schema.promise
    return f"Feature {name} {fault}. {promise} does not cover such rows."


def name_unknown_segments(
    cells: Cells, scores: Scores, batch: Batch, warnings: Sequence[list[str]]
) -> list[list[str]]:
    """The warnings, with one more for each row that is rejected for its segment."""
    named = list(warnings)
    for row in np.flatnonzero(cells.is_barred[cells.of(scores)]).tolist():
        given = {name: (batch.context[row] or {}).get(name) for name in cells.used}
        faults = [
            f"its {name} is {quote(text)}, which the model's table lacks"
            if text
            else f"it names no {name}"
            for name, text in given.items()
            if not cells.segments.digit(name, text)
        ]
        named[row] = [*named[row], f"No limit was checked for this part: {' and '.join(faults)}."]
    return named
