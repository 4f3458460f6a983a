"""Tries the active rule and a dry run's on the same recent audits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from demur.arrays import Bools, Ints
from demur.ledger.control.revisions import read_revision
from demur.ledger.log.outcomes import latest_outcomes
from demur.model.model import Model
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.problem.problem import compile_policy
from demur.rules.problem.rates import Mean, Rate
from demur.rules.problem.stand_ins import NEW_CLASS, with_stand_ins
from demur.rules.results.results import Solution
from demur.rules.rule.menu import Choice, Menu
from demur.rules.rule.rule import Rule
from demur.service.active import Snapshot
from demur.service.log.segments import logged_segments
from demur.service.recalibrate.audit_rows import encode_decisions


def compare(
    connection: sa.Connection,
    active: Snapshot,
    model: Model,
    solution: Solution,
    numbers: Sequence[int],
) -> dict[str, Any] | None:
    """On these audits, which did not train the new `model`. The active rule is as it stands now."""
    found = latest_outcomes(connection, numbers)
    truths = {number: found[number].truth for number in numbers if number in found}
    if not truths:
        return None
    policy = parse_policy(read_revision(connection, active.revision).policy)
    learned = active.model.card["learning"] if active.model.evidence.is_learned else {}
    return {
        "audits": len(truths),
        "first_decision": min(truths),
        "last_decision": max(truths),
        "revision": active.revision,
        "seen_by_active": sum(each <= learned.get("last_decision", 0) for each in truths),
        "active": _try(connection, active.model, policy, active.steered, truths),
        "new": _try(connection, model, solution.policy, solution.rule, truths),
    }


def _try(
    connection: sa.Connection, model: Model, policy: Policy, rule: Rule, truths: dict[int, str]
) -> dict[str, Any]:
    """The rates are those of the audits as they came: `priors` do not reweight them."""
    index = {name: label for label, name in enumerate(model.classes)}
    labels = np.array([index.get(truth, NEW_CLASS) for truth in truths.values()], np.int64)
    x = encode_decisions(connection, model, list(truths))
    segment = logged_segments(connection, model.schema.segments, list(truths))
    scores = model.score(x, rule.criteria, segment)
    choice = rule.choose(scores)
    problem = compile_policy(policy, model.evidence)

    def observe(rate: Rate) -> tuple[float | None, int]:
        return _observe(rule.menu, rate, choice, labels, problem.inside(rate, scores))

    error, subset, reject = (observe(rate)[0] or 0.0 for rate in problem.counted.values())
    label = max(0.0, 1 - subset - reject)
    return {
        "shares": {"label": label, "subset": subset, "reject": reject},
        "error": error,
        "workload": 1 - label * (1 - policy.audit),
        "constraints": [
            {"name": name, "observed": observed, "rows": rows}
            for name, (observed, rows) in zip(
                problem.names, map(observe, problem.rates), strict=True
            )
        ],
    }


def _observe(
    menu: Menu, rate: Rate, choice: Choice, labels: Ints, inside: Bools
) -> tuple[float | None, int]:
    """The rate, or None if no row stands behind it, and those rows."""

    def charged(mean: Mean) -> tuple[float, int]:
        truths = with_stand_ins(menu, mean, choice, labels)
        counted = mean.among[truths] & inside
        return float(menu.losses(mean.charges, choice, truths)[counted].sum()), int(counted.sum())

    sums = list(map(charged, rate.means))
    if rate.per is not None:
        sums = [(sums[0][0], round(charged(rate.per)[0]))]
    rows = min(count for _, count in sums)
    return (sum(total / count for total, count in sums) if rows else None), rows
