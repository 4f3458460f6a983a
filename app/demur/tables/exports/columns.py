"""The columns of an export of decisions, which the service writes and `demur fit` reads."""

import json
from collections.abc import Mapping
from typing import Any

from demur.tables.schema.context import PREFIX as CONTEXT

OUTCOME, CHANCE = "outcome", "audit_probability"
FIELDS = ("ref", "revision", "model", "decision", "label", "classes", "reason", "audit", "hold")
OUTCOME_COLUMNS = (OUTCOME, f"{OUTCOME}.by", f"{OUTCOME}.note", f"{OUTCOME}.new_class")
REF_FIELDS = ("retest_of", "reworked")
LEADING = ("id", "at", *FIELDS, *OUTCOME_COLUMNS, *(f"ref.{name}" for name in REF_FIELDS), CHANCE)
WARNINGS = "warnings"  # Follows `LEADING`.
OPTIONS = "model.options"  # The last: the options of each decision's model, for a refit to repeat.
UNCERTAINTY, PROBABILITIES = "uncertainty.", "probabilities."
FEATURES = "features."  # In front of a feature whose name the log has taken.
_SCORES = (
    "confidence",
    "task_ambiguity",
    "model_uncertainty",
    "agreement",
    "fusion",
    "error_probability",
    "novelty",
)


def is_score(column: str) -> bool:
    """Whether the column says what the model thought. An export does not list its classes."""
    if column.startswith(UNCERTAINTY):
        return column.removeprefix(UNCERTAINTY) in _SCORES
    return column.startswith(PROBABILITIES)


def feature_column(feature: str) -> str:
    """A feature keeps its name, so that the table can be sent or fitted, unless it is taken."""
    return FEATURES + feature if _is_taken(feature) else feature


def feature_name(column: str) -> str:
    """The inverse of `feature_column`."""
    return column.removeprefix(FEATURES) if _is_taken(column) else column


def write_options(manifest: Mapping[str, Any]) -> str:
    """As JSON, the options that say what a column is, under their names in `FitOptions`."""
    card = manifest["card"]
    segments = list(dict(manifest["segments"]))
    unused = {card["group"], *segments}
    options = {
        "ignore": [name for name in manifest["ignored"] if name not in unused],
        "features": card["kept_features"],
        "categories": [each["name"] for each in manifest["features"] if each["kind"] == "category"],
        "group": card["group"],
        "time": card["time"],
        "segments": segments,
        "missing": manifest["missing"],
    }
    given = {name: value for name, value in options.items() if value}
    return json.dumps(given, separators=(",", ":"), ensure_ascii=False)


def _is_taken(name: str) -> bool:
    while name.startswith(FEATURES):
        name = name.removeprefix(FEATURES)
    return name in (*LEADING, WARNINGS, OPTIONS) or is_score(name) or name.startswith(CONTEXT)
