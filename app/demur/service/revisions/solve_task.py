"""A solve, as a task for a child process."""

from collections.abc import Callable
from typing import TypeVar

from demur.model.evidence import Evidence
from demur.rules import solver  # noqa: F401  (A child imports this module while it starts.)
from demur.rules.policy.policy import Policy

T = TypeVar("T")
Method = Callable[[Evidence, Policy, float], T]

_evidence: dict[str, Evidence] = {}  # The latest model's, so that it is sent only once.


def solve_in_child(
    method: Method[T], model: str, evidence: Evidence | None, policy: Policy, seconds: float
) -> T | None:
    """None if no `evidence` is given, and this child does not have it."""
    if evidence is not None:
        _evidence.clear()
        _evidence[model] = evidence
    return method(_evidence[model], policy, seconds) if model in _evidence else None
