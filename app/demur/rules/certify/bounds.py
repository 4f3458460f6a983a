"""Exact binomial bounds on a share, from integer counts."""

import math
from functools import lru_cache

from scipy.special import bdtr, betaincinv


def upper_bound(count: int, rows: int, confidence: float) -> float:
    """The one-sided Clopper-Pearson bound on a share seen `count` times in `rows`."""
    if count >= rows:
        return 1.0
    return float(betaincinv(count + 1, rows - count, confidence))


def tightest_limit(rows: int, confidence: float) -> float:
    """The lowest limit that `rows` rows can certify, with no fault among them."""
    return upper_bound(0, rows, confidence)


@lru_cache(maxsize=1024)
def allowed_count(rows: int, limit: float, confidence: float) -> int:
    """The most faults in `rows` that still certify `limit`; −1 if even none would not."""
    passes, fails = -1, rows
    while fails - passes > 1:
        count = (passes + fails) // 2
        if bdtr(count, rows, limit) <= 1 - confidence:
            passes = count
        else:
            fails = count
    return passes


def rows_needed(limit: float, confidence: float) -> int | None:
    """The fewest rows that certify `limit`, with no fault among them. None for a limit of 0."""
    if limit < 1e-15:
        return None
    return 0 if limit >= 1 else math.ceil(math.log1p(-confidence) / math.log1p(-limit))
