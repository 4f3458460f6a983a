"""The line to compare with: the first model under one certified rule, which nothing moves."""

import numpy as np

from demur.backtesting.parts import PartsToPlay
from demur.backtesting.run import Played, Record, Run
from demur.errors import InvalidInput, SolveTimeout
from demur.model.model import Model
from demur.rules.policy.constraint import Guarantee
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Refusal
from demur.rules.rule.answers import decide
from demur.rules.rule.rule import Rule
from demur.rules.solver import solve_policy

_CHUNK_ROWS = 4_096


def run_fixed(
    model: Model, parts: PartsToPlay, asked: Policy, seed: int, seconds: float
) -> Run | str:
    """The run, or why there is none."""
    policy = _fixed_policy(model, asked)
    title = f"fixed {policy.guarantee} rule"
    guarantees = set(map(asked.guarantee_of, asked.constraints))
    if guarantees <= {policy.guarantee} and asked.on_alarm == "warn":
        return f"Your policy is itself a {title}, so there is no second line to compare it with."
    refused = f"A {title} is refused for these limits, so no such line could have started. "
    try:
        output = solve_policy(model.evidence, policy, seconds)
    except (InvalidInput, SolveTimeout) as error:
        return refused + error.detail
    if isinstance(output, Refusal):
        return refused + output.detail
    decisions = _decide(model, output.rule, policy.audit, parts, seed)
    return Run.of(
        title.capitalize(), parts, Record(policy, decisions, {1: (policy, model.classes)})
    )


def _fixed_policy(model: Model, policy: Policy) -> Policy:
    """The same limits, certified. A model with every row in a fold can only cross-validate."""
    guarantee: Guarantee = "certified" if model.evidence.can_certify else "cross-validated"
    constraints = [each.model_copy(update={"guarantee": None}) for each in policy.constraints]
    changes = {"guarantee": guarantee, "learn": False, "on_alarm": "warn"}
    return policy.model_copy(update={"constraints": constraints, **changes})


def _decide(model: Model, rule: Rule, audit: float, parts: PartsToPlay, seed: int) -> list[Played]:
    """No decision depends on another, so it needs no database. The audits are the line's."""
    audits = (np.random.default_rng(seed).random(len(parts)) < audit).tolist()
    classes: list[tuple[str, ...]] = []
    for first in range(0, len(parts), _CHUNK_ROWS):
        rows = slice(first, first + _CHUNK_ROWS)
        segment = None if parts.segment is None else parts.segment[rows]
        answers = decide(rule, model.score(parts.x[rows], rule.criteria, segment))
        classes += [tuple(model.classes[k] for k in np.flatnonzero(row)) for row in answers.members]
    pairs = zip(classes, audits, strict=True)
    return [Played(given, drawn, drawn or len(given) != 1) for given, drawn in pairs]
