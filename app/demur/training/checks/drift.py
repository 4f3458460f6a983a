"""Moved."""  # SHIM

from demur.training.splits.drift import (
    CLASS_MIX,
    FEWEST_APART,
    FEWEST_UNITS,
    MOST_CATEGORIES,
    MOST_CLASSES,
    STRETCHES,
    find_drift,
)

__all__ = [
    "CLASS_MIX",
    "FEWEST_APART",
    "FEWEST_UNITS",
    "MOST_CATEGORIES",
    "MOST_CLASSES",
    "STRETCHES",
    "find_drift",
]
