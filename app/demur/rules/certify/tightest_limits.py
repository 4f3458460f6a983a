"""The tightest error limit that each class's certify rows can show: that of a faultless rule."""

import math
from dataclasses import dataclass
from typing import Self

from demur.model.evidence import Evidence
from demur.rules.certify.bounds import tightest_limit


@dataclass(frozen=True)
class TightestLimit:
    """`units` are rows, or lots. `limit` is None where they can show nothing."""

    name: str
    units: int
    limit: float | None

    @classmethod
    def shown_by(cls, name: str, units: int, confidence: float) -> Self:
        # Rounded up, so that the figure shown is one that can be asked for.
        limit = math.ceil(tightest_limit(units, confidence) * 1e4) / 1e4 if units else None
        return cls(name, units, limit)


def tightest_limits(evidence: Evidence, confidence: float) -> list[TightestLimit]:
    """Each class, then all of them together."""

    def tightest(name: str, of: int | None) -> TightestLimit:
        units = evidence.certify.count_units(of)
        return TightestLimit.shown_by(name, units, confidence)

    return [*(tightest(name, k) for k, name in enumerate(evidence.classes)), tightest("", None)]
