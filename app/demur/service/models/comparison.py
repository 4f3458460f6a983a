"""What a rule's answers to some parts lose, so that a candidate's can be set beside the line's."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from demur.arrays import Bools, Ints
from demur.evaluation.estimates import weighted_rate
from demur.evaluation.losses import Losses, losses, truths_of
from demur.ledger.log.reading import DecisionRows
from demur.model.model import Model
from demur.rules.policy.constraint import Constraint
from demur.rules.policy.policy import Policy
from demur.rules.problem.limits import compile_limits
from demur.rules.results.results import Shares, Solution
from demur.rules.rule.answers import decide
from demur.rules.rule.rule import Rule
from demur.service.active import Snapshot
from demur.service.models.logged import encode_logged
from demur.shapes import Resource
from demur.tables.schema.segments import Segments

_ERROR = Constraint.model_validate({"rate": "error", "max": 1})


class TriedLimit(Resource):
    name: str
    observed: float | None = Field(description="Null if no audit stands behind it.")
    rows: int


class TriedRule(Resource):
    """What a rule does on some audits. `constraints` are those of its own policy."""

    shares: Shares
    error: float
    workload: float
    constraints: list[TriedLimit]


class RuleComparison(Resource):
    """The active rule and the new one, on the latest audits that did not train the new model."""

    audits: int
    first_decision: int
    last_decision: int
    revision: int = Field(description="The active one.")
    seen_by_active: int = Field(description="The audits that the active model may have learned.")
    active: TriedRule
    new: TriedRule


class Charges:
    """The losses of `answers` (n, N), to parts that are in these `cells` (n,) of a rule."""

    def __init__(
        self,
        policy: Policy,
        classes: Sequence[str],
        segments: Segments,
        answers: Bools,
        truths: Sequence[str | None],
        cells: Ints | None,
    ) -> None:
        labels = truths_of(truths, classes)
        self.limits = compile_limits(policy, classes, segments)
        self.by_limit = [losses(each, answers, labels, cells) for each in self.limits]
        [error] = compile_limits(policy.model_copy(update={"constraints": [_ERROR]}), classes)
        self.error = losses(error, answers, labels)
        self.held = [Losses.of_share(answers.sum(axis=1) != 1)]


def compare_rules(
    active: Snapshot, model: Model, new: Solution, audits: DecisionRows
) -> RuleComparison | None:
    """On an even sample of audits that did not train `model`, with the active rule as it stands."""
    if not len(audits):
        return None
    learned = (
        active.model.card["learning"]["last_decision"] if active.model.evidence.is_learned else 0
    )
    return RuleComparison(
        audits=len(audits),
        first_decision=int(audits.id[0]),
        last_decision=int(audits.id[-1]),
        revision=active.revision,
        seen_by_active=int((audits.id <= learned).sum()),
        active=_try(active.model, active.policy, active.steered, audits),
        new=_try(model, new.policy, new.rule, audits),
    )


def _try(model: Model, policy: Policy, rule: Rule, audits: DecisionRows) -> TriedRule:
    encoded, truths = encode_logged(model.schema, audits), audits.truth.tolist()
    scores = model.score(encoded.x, rule.criteria, encoded.segment)
    answers, cells = decide(rule, scores), None if rule.cells is None else rule.cells.of(scores)
    charges = Charges(policy, model.classes, rule.segments, answers.members, truths, cells)
    label, subset, reject = (np.bincount(answers.kind, minlength=3) / len(truths)).tolist()
    return TriedRule(
        shares=Shares(label=label, subset=subset, reject=reject),
        error=weighted_rate(charges.error) or 0.0,
        workload=1 - label * (1 - policy.audit),
        constraints=[
            TriedLimit(
                name=limit.name,
                observed=weighted_rate(means),
                rows=min(int(each.known.sum()) for each in means),
            )
            for limit, means in zip(charges.limits, charges.by_limit, strict=True)
        ],
    )
