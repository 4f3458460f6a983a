"""The primal problem written out in full, with every subset listed: a slow, independent peer."""

from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def all_answers(classes, max_subset=3, rejects=True):
    """Each answer as a tuple of classes; the reject is the empty one."""
    sizes = range(1, min(max_subset, classes - 1) + 1)
    return [held for size in sizes for held in combinations(range(classes), size)] + [()] * rejects


def loss(rate, answer, truth, classes, said=()):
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


def matrix(rate, answers, classes, said=()):
    rows = [[loss(rate, one, truth, classes, said) for truth in range(classes)] for one in answers]
    return np.array(rows, dtype=float)


def row_losses(posterior, losses, among=None):
    """(n, I): each row's part in a mean over the rows of some classes."""
    mass = posterior if among is None else posterior * np.isin(range(posterior.shape[1]), among)
    return mass @ losses.T / mass.sum()


def full_lp(cost, rates, limits):
    """The arguments of `linprog`, for row losses (n, I) of the cost and of each rate."""
    rows, options = cost.shape
    return {
        "c": rows * cost.ravel(),
        "A_ub": sparse.csr_array(np.array([rows * rate.ravel() for rate in rates])),
        "b_ub": rows * np.array(limits),
        "A_eq": sparse.kron(sparse.eye_array(rows), np.ones((1, options)), format="csr"),
        "b_eq": np.ones(rows),
    }


def least_cost(problem, method="highs"):
    """None if even a randomised rule cannot keep the limits."""
    result = linprog(**problem, method=method)
    assert result.status in (0, 2), result.message
    return result.fun / len(problem["b_eq"]) if result.status == 0 else None
