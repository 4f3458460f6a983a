"""The tightest error limit that each class's certify rows can show."""

import math
from dataclasses import dataclass

import numpy as np

from demur.model.evidence import Evidence, HeldOut
from demur.rules.bounds import tightest_limit


@dataclass(frozen=True)
class Reach:
    """`units` are rows, or lots. `limit` is None where they can show nothing."""

    name: str
    units: int
    limit: float | None


def count_units(rows: HeldOut, of: int | None = None) -> int:
    """The independent rows, or lots, that hold the class `of`, or any class."""
    units = np.arange(len(rows.labels)) if rows.lots is None else rows.lots
    return len(np.unique(units if of is None else units[rows.labels == of]))


def reaches(evidence: Evidence, confidence: float) -> list[Reach]:
    """Each class, then all of them together."""

    def reach(name: str, of: int | None) -> Reach:
        units = count_units(evidence.certify, of)
        # Rounded up, so that the figure shown is one that can be asked for.
        limit = math.ceil(tightest_limit(units, confidence) * 1e4) / 1e4 if units else None
        return Reach(name, units, limit)

    return [*(reach(name, k) for k, name in enumerate(evidence.classes)), reach("", None)]
