"""A recalibration's refusals: how many audits the policy takes, and how to come by them."""

import math

from demur.model.model import Model
from demur.rules.certify.bounds import rows_needed
from demur.rules.certify.certificate import holds_by_construction
from demur.rules.policy.class_index import ClassIndex
from demur.rules.policy.policy import Policy
from demur.rules.policy.wording import percent
from demur.rules.problem.problem import Problem, compile_policy
from demur.rules.results.results import Refusal
from demur.rules.results.shortage import CERTIFYING_AUDITS, about
from demur.service.models.audits import FEWEST_CERTIFY, FEWEST_TUNE, TooFewAudits, most_audits


def before_refit(few: TooFewAudits, model: Model, policy: Policy, audit: float) -> Refusal:
    """`policy` is the one to certify, and `audit` the share that the line draws today."""
    lacking = max(FEWEST_CERTIFY - few.certify, 2 * (FEWEST_TUNE - few.tune))
    audits = few.usable + lacking / CERTIFYING_AUDITS
    detail = (
        f"There are {few.usable:,} answered audits that can be used, of which {few.tune:,} tune "
        f"and {few.certify:,} certify. A refit takes at least {FEWEST_TUNE} and {FEWEST_CERTIFY}"
    )
    problem = compile_policy(policy, model.evidence.as_if_recalibrated)
    needs = {
        index: _least_audits(problem, index)
        for index, rate in enumerate(problem.rates)
        if rate.is_share and problem.tested[index] and not holds_by_construction(problem, index)
    }
    short = [index for index in sorted(needs, key=lambda at: -needs[at]) if needs[index] > audits]
    if short:
        audits, name, limit = needs[short[0]], problem.names[short[0]], problem.limits[short[0]]
        verb = "certify" if policy.is_certified(policy.constraints[short[0]]) else "test"
        detail += (
            f", and to {verb} {name} ≤ {limit:g} takes about {about(audits):,} audits, if none "
            "of them is a fault."
        )
    else:
        detail += f": about {about(audits):,} audits in all."
    if model.evidence.certify.lots is not None:
        detail += " That is if each is of another lot, since this model counts lots."
    refusal = Refusal.model_validate(
        {
            "code": "insufficient_data",
            "detail": detail,
            "conflict": [problem.names[index] for index in short],
            "rows_have": few.certify,
            "rows_needed": max(few.certify + lacking, math.ceil(audits * CERTIFYING_AUDITS)),
            "audits_have": few.usable,
            "audits_needed": about(audits),
        }
    )
    return _with_remedy(refusal, model, audit, few.warnings)


def after_refit(refusal: Refusal, model: Model, audit: float) -> Refusal:
    """The solver's refusal on the recalibrated `model`."""
    if refusal.nearest:
        refusal = refusal.adding(
            "To take it, recalibrate with it as the `policy`: it was tested on these audits."
        )
    return _with_remedy(refusal, model, audit, model.card["warnings"])


def _least_audits(problem: Problem, index: int) -> float:
    """With no fault among them, and in the class mix that the model knows."""
    evidence, constraint = problem.evidence, problem.policy.constraints[index]
    among = problem.rates[index].among
    if constraint.rate == "label_error" and constraint.said:
        among = ClassIndex(evidence.classes).mask(constraint.said, "as")
    rows = rows_needed(constraint.max, problem.policy.confidence) or 0
    inside = max(problem.inside(problem.rates[index], evidence.tune.scores).mean(), 1e-3)
    return rows / float(inside * evidence.class_shares @ among) / CERTIFYING_AUDITS


def _with_remedy(refusal: Refusal, model: Model, audit: float, warnings: list[str]) -> Refusal:
    have, needed = refusal.audits_have, refusal.audits_needed
    sentences = []
    if needed is not None and needed > most_audits(model):
        sentences.append(
            f"A recalibration reads only the latest {most_audits(model):,} audits, so loosen the "
            "limits, or fit a new model on the export."
        )
    elif needed is not None and have is not None:
        sentences.append(_gathering(needed - have, audit))
    return refusal.adding(" ".join(sentences + warnings)) if sentences or warnings else refusal


def _gathering(audits: int, audit: float) -> str:
    if audit == 0:
        return "The active policy draws no audits: give it an `audit` share."
    if audit == 1:
        return "Record more outcomes."
    return (
        f"Record more outcomes of audits. With `audit` at {percent(audit)}, {audits:,} more take "
        f"about {about(audits / audit):,} parts. To get them sooner, raise it, and give a "
        "`since` from then on."
    )
