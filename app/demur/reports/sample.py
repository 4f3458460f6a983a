"""A user's labelled table as scored rows."""

import numpy as np

from demur.arrays import Floats
from demur.model.evidence import HeldOut
from demur.model.model import Model
from demur.model.scores import CRITERIA
from demur.model.sources.densities import Densities
from demur.reports.subject import Sample
from demur.tables.classes import match_classes, rows_with_class
from demur.tables.encoding import encode_table
from demur.tables.options import DEFAULTS, ReadOptions
from demur.tables.reader import Source, read_table


def score_table(
    model: Model,
    source: Source,
    name: str,
    target: str | None = None,
    options: ReadOptions = DEFAULTS,
) -> Sample:
    """The rows that have a class in `target`, which by default is the column that was fitted."""
    target = target or model.card["target"]
    table = read_table(source, options, target=target, schema=model.schema)
    has_class = rows_with_class(table, target, name, model.schema.missing)
    warnings = []
    if blank := int((~has_class).sum()):
        warnings.append(f"Rows of {name} with no class were left out: {blank:,}.")
    table = table[has_class]
    labels = match_classes(table[target], model.classes, f"{name} has classes that the model lacks")
    x, notes = encode_table(table, model.schema)
    if noted := [(row, each[0]) for row, each in zip(table.index, notes, strict=True) if each]:
        row, note = noted[0]
        warnings.append(f"Rows with an unseen category: {len(noted):,}. In row {row}: {note}")
    if _holds_example(model, x):
        warnings.append(
            f"{name} holds a row that the model was trained on. If it is the table that the model "
            "was fitted to, every figure from it is too good: use rows that the model never saw."
        )
    return Sample(f"rows of {name}", HeldOut(model.score(x, CRITERIA), labels), x, tuple(warnings))


def _holds_example(model: Model, x: Floats) -> bool:
    """The example is the one train row that a bundle keeps. Categories alone recur by chance."""
    if not (model.scorer.source(Densities) and "example" in model.card):
        return False
    example, _ = model.schema.encode(model.card["example"]["features"])
    return bool(((x == example) | (np.isnan(x) & np.isnan(example))).all(axis=1).any())
