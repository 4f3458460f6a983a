"""Which limits stand in each other's way."""

from collections.abc import Callable

import numpy as np

from demur.arrays import Floats
from demur.rules.search.reference import NO_LIMIT, Search


def without(limits: Floats, dropped: list[int]) -> Floats:
    limits = limits.copy()
    limits[dropped] = NO_LIMIT
    return limits


def conflict(search: Search, limits: Floats) -> list[int]:
    """Limits that no rule keeps together, though it could if any one of them were dropped."""
    if not search.is_possible(limits):
        return _irreducible(limits, search.is_possible)
    return _irreducible(limits, lambda fewer: bool(search.find(fewer, np.zeros(len(limits)))))


def _irreducible(limits: Floats, can_be_kept: Callable[[Floats], bool]) -> list[int]:
    """Drop whatever is not needed for the failure, in ever smaller blocks."""
    suspects = np.flatnonzero(limits < NO_LIMIT).tolist()
    size = len(suspects)
    while size > 1:
        size = (size + 1) // 2
        for block in [suspects[at : at + size] for at in range(0, len(suspects), size)]:
            if len(block) < len(suspects) and not can_be_kept(without(limits, block)):
                limits = without(limits, block)
                suspects = [index for index in suspects if index not in block]
    return suspects
