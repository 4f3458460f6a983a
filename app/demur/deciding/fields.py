"""The types of a decision's fields, for the files that must declare them beforehand."""

from collections.abc import Sequence

from demur.tables.writing import Layout

UNCERTAINTIES = (
    "confidence",
    "task_ambiguity",
    "model_uncertainty",
    "agreement",
    "fusion",
    "error_probability",
    "novelty",
)


def decision_layout(classes: Sequence[str]) -> Layout:
    """The fields of a decision that is not logged, in the order of a table's columns."""
    return {
        "model": "text",
        "decision": "text",
        "label": "text",
        "classes": "texts",
        "rejected": "flag",
        "reason": "text",
        "hold": "flag",
        "warnings": "texts",
        "probabilities": dict.fromkeys(classes, "number"),
        "uncertainty": dict.fromkeys(UNCERTAINTIES, "number"),
    }
