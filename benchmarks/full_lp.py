"""The primal problem written out in full, with every subset listed: a slow, independent peer."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from demur.arrays import Floats

Answer = tuple[int, ...]
Method = Literal["highs", "highs-ds", "highs-ipm"]


def all_answers(classes: int, max_subset: int = 3, rejects: bool = True) -> list[Answer]:
    """Each answer as a tuple of classes; the reject is the empty one."""
    sizes = range(1, min(max_subset, classes - 1) + 1)
    return [held for size in sizes for held in combinations(range(classes), size)] + [()] * rejects


def loss(rate: str, answer: Answer, truth: int, classes: int, said: Collection[int] = ()) -> float:
    """What one answer adds to a rate or to the default `cost`, straight from the definitions."""
    is_subset, is_reject, holds = len(answer) > 1, not answer, truth in answer
    return {
        "cost": 0.5 * (len(answer) - 1) if holds else 1,
        "error": not is_reject and not holds,
        "indecision": is_subset and holds,
        "subset": is_subset,
        "reject": is_reject,
        "review": is_subset or is_reject,
        "confusion": len(answer) == 1 and answer[0] in said,
        "set_size": len(answer) or classes,
    }[rate]


def matrix(
    rate: str, answers: Sequence[Answer], classes: int, said: Collection[int] = ()
) -> Floats:
    rows = [[loss(rate, one, truth, classes, said) for truth in range(classes)] for one in answers]
    return np.array(rows, dtype=float)


def row_losses(posterior: Floats, losses: Floats, among: Sequence[int] | None = None) -> Floats:
    """(n, I): each row's part in a mean over the rows of some classes."""
    mass = posterior if among is None else posterior * np.isin(range(posterior.shape[1]), among)
    return mass @ losses.T / mass.sum()


def full_lp(cost: Floats, rates: Sequence[Floats], limits: Sequence[float]) -> dict[str, Any]:
    """The arguments of `linprog`, for row losses (n, I) of the cost and of each rate."""
    rows, options = cost.shape
    return {
        "c": rows * cost.ravel(),
        "A_ub": sparse.csr_array(np.array([rows * rate.ravel() for rate in rates])),
        "b_ub": rows * np.array(limits),
        "A_eq": sparse.kron(sparse.eye_array(rows), np.ones((1, options)), format="csr"),
        "b_eq": np.ones(rows),
    }


def least_cost(problem: dict[str, Any], method: Method = "highs") -> float | None:
    """None if even a randomised rule cannot keep the limits."""
    result = linprog(**problem, method=method)
    assert result.status in (0, 2), result.message
    return None if result.status or result.fun is None else result.fun / len(problem["b_eq"])
