"""The tightest error limit that each class's certify rows can show: that of a faultless rule."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from demur.model.evidence import Evidence
from demur.rules.certify.bounds import tightest_limit
from demur.rules.certify.faultless import faultless_limit


@dataclass(frozen=True)
class TightestLimit:
    """`units` are rows, or lots. `limit` is None where they can show nothing."""

    name: str
    units: int
    limit: float | None

    @classmethod
    def shown_by(cls, name: str, units: int, confidence: float) -> Self:
        """By so many single rows. As many lots show less."""
        return cls(name, units, _rounded_up(tightest_limit(units, confidence)) if units else None)


def tightest_limits(evidence: Evidence, confidence: float) -> list[TightestLimit]:
    """Each class, then all of them together."""
    classes = np.arange(len(evidence.classes))

    def tightest(name: str, of: int | None) -> TightestLimit:
        units = evidence.certify.count_units(of)
        limit = faultless_limit(evidence, classes >= 0 if of is None else classes == of, confidence)
        return TightestLimit(name, units, _rounded_up(limit) if units else None)

    return [*(tightest(name, k) for k, name in enumerate(evidence.classes)), tightest("", None)]


def _rounded_up(limit: float) -> float:
    """So that the figure shown is one that can be asked for."""
    return math.ceil(limit * 1e4) / 1e4
