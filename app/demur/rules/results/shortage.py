"""Refusals for want of certify rows, which say how many it would take."""

import math
from collections.abc import Callable

import numpy as np

from demur.arrays import Bools
from demur.model.evidence import Evidence
from demur.rules.certify.betting import plan_bet
from demur.rules.certify.bounds import rows_needed, tightest_limit, upper_bound
from demur.rules.certify.performance import LabelledSample, Performance
from demur.rules.certify.tightest_limits import as_shown, faultless_limit
from demur.rules.policy.class_index import ClassIndex
from demur.rules.policy.wording import among_segments, either, percent, series
from demur.rules.problem.problem import Problem
from demur.rules.results.refusals import name_limits, name_rows, only_the_likeliest, unit_of
from demur.rules.results.results import Refusal

_MOST_GROWTH = 1e5
CERTIFYING_AUDITS = 0.5  # The share of a recalibration's audits that certify.


def unlikely(problem: Problem, indices: list[int]) -> str:
    rows, together = problem.evidence.tuned_rows, " together" if len(indices) > 1 else ""
    return (
        f"No rule keeps {name_limits(problem, indices)}{together} on the {rows} rows, but they "
        "cannot tell whether that is the model or chance."
    )


def unsettled(certify: LabelledSample, indices: list[int], growth: float) -> Refusal:
    """The limits seem out of reach, and it would take `growth` times the rows to be sure."""
    problem = certify.problem
    have = certify.rows.count_units()
    needed = math.ceil(max(have, 1) * growth)
    detail = (
        f"{unlikely(problem, indices)} To tell would take about {needed:,} "
        f"{name_rows(problem.evidence)}, and there are {have:,}."
    )
    refusal = Refusal(
        code="insufficient_data",
        detail=detail + only_the_likeliest(problem, indices),
        conflict=[problem.names[index] for index in indices],
        rows_have=have,
        rows_needed=needed,
        unit=unit_of(problem.evidence),
        undecided=True,
    )
    return _in_source_terms(refusal, problem.evidence, None)


def too_few_rows(
    certify: LabelledSample, tested: list[int], doubt: Callable[[list[int]], str | None]
) -> Refusal | None:
    """A refusal if some share has too few certify rows to pass even with no fault among them.

    `doubt` is given the limits that are short, and says why more rows may not be enough.
    """
    problem = certify.problem
    short: dict[int, tuple[int, int | None]] = {}
    for index in tested:
        rate = problem.rates[index]
        have = min(certify.units(mean.among, mean.scope) for mean in rate.means)
        labelled, needed = min(have, _likely_labelled(certify, index)), 1
        if certify.is_binomial(rate):  # Any further row with that label would be a fault.
            have = labelled
        if rate.is_share:
            needed = rows_needed(problem.limits[index], problem.policy.confidence) or 0
        if not 0 < needed <= have:
            short[index] = labelled, needed or None
    if not short:
        return None
    worst = max(short, key=lambda index: (short[index][1] or math.inf) / (short[index][0] + 0.5))
    have, least = short[worst]
    indices = [worst, *(set(short) - {worst})]
    refusal = _insufficient(certify, indices, have, least, "with no fault among them")
    return _doubted(refusal, doubt(indices))


def _likely_labelled(certify: LabelledSample, index: int) -> int:
    """About how many rows a good rule would give the labels that a `label_error` is counted on."""
    problem = certify.problem
    constraint = problem.policy.constraints[index]
    said = constraint.said if constraint.rate == "label_error" else None
    among = ClassIndex(problem.evidence.classes).mask(said, "as")
    return certify.units(among, problem.rates[index].scope)


def unproven(
    measured: Performance, indices: list[int], rate_estimate: float, doubt: str | None
) -> Refusal:
    """The rule that was tested may keep the first of these limits, but did not show it."""
    problem, index = measured.problem, indices[0]
    rate, limit = problem.rates[index], float(problem.limits[index])
    confidence, have = problem.policy.confidence, measured.units(problem.rates[index])

    def would_pass(growth: float) -> bool:
        if measured.sample.is_binomial(rate):
            rows = math.ceil(max(have, 1) * growth)
            return upper_bound(round(rate_estimate * rows), rows, confidence) <= limit
        samples = measured.strata(rate, limit)
        alpha = (1 - confidence) / len(samples)
        sizes = [growth * sample.sizes.clip(1) for sample in samples]
        width = sum(plan_bet(*pair, alpha).width for pair in zip(samples, sizes, strict=True))
        return rate_estimate + width <= limit

    growth = 1.02
    while growth < _MOST_GROWTH and not would_pass(growth):
        growth *= 1.05
    needed = math.ceil(max(have, 1) * growth) if growth < _MOST_GROWTH else None
    condition = f"if the rule's rate is {rate_estimate:.3g}"
    if (seen := measured.observed(rate)) is not None and f"{seen:.3g}" != f"{rate_estimate:.3g}":
        condition += f" (it shows {seen:.3g} so far)"
    return _doubted(_insufficient(measured.sample, indices, have, needed, condition), doubt)


def _doubted(refusal: Refusal, doubt: str | None) -> Refusal:
    return refusal.adding(doubt, undecided=True) if doubt and refusal.rows_needed else refusal


def _insufficient(
    certify: LabelledSample, indices: list[int], have: int, needed: int | None, condition: str
) -> Refusal:
    problem, index = certify.problem, indices[0]
    constraint, confidence = problem.policy.constraints[index], problem.policy.confidence
    by_lot = certify.rows.lots is not None
    classes = constraint.of or _absent(certify, index)
    rows = name_rows(problem.evidence)
    if classes:
        rows += f" {'with' if by_lot else 'of'} class {either(classes)}"
    if segment := among_segments(constraint):
        rows += f" {segment[0].lower()}{segment[1:]}"
    if constraint.rate == "label_error" and not by_lot:
        rows += f" labelled {either(constraint.said)}" if constraint.said else " that get a label"

    guarantee = problem.policy.guarantee_of(constraint)
    verb = "certify" if guarantee == "certified" else "cross-validate"
    detail = f"To {verb} {name_limits(problem, [index])} at {percent(confidence)} confidence "
    if needed is None:
        detail += f"would take more {rows} than any table has; there are {have:,}."
        detail += _ruling_out(problem, index)
    else:
        detail += f"takes at least {needed:,} {rows}, {condition}, and there are {have:,}."
    refusal = Refusal(
        code="insufficient_data",
        detail=detail,
        conflict=[problem.names[index] for index in indices],
        of=classes,
        rows_have=have,
        rows_needed=needed,
        unit=unit_of(problem.evidence),
    )
    rate = problem.rates[index]
    among = min((mean.among for mean in rate.means), key=certify.units)
    is_narrower = rate.per or rate.scope is not None
    refusal = _in_source_terms(refusal, problem.evidence, None if is_narrower else among)
    # Another rule may give more labels than this one did.
    most = max(have, _likely_labelled(certify, index)) if rate.per else have
    if most and rate.is_share:
        tightest = tightest_limit(most, confidence)
        if by_lot and not certify.averages_lots(rate):
            tightest = faultless_limit(problem.evidence, rate.among, confidence)
        tightest = min(tightest * (1 + 1e-9), 1)  # So that rounding cannot refuse this very figure.
        refusal = refusal.model_copy(update={"tightest_limit": tightest})
        if tightest > constraint.max:
            least = percent(as_shown(tightest))
            refusal = refusal.adding(f"Today, no limit under {least} can be {guarantee}.")
    refusal = _with_folds_advice(refusal, problem, index, among)
    if len(indices) > 1:
        refusal = refusal.adding(
            f"The evidence is also short for {name_limits(problem, indices[1:])}."
        )
    if segment:
        refusal = refusal.adding(
            "A running limit needs no such rows. Or name the other segments in `where`, and leave "
            "this one without the limit."
        )
    return refusal


def _ruling_out(problem: Problem, index: int) -> str:
    """How to take the answers that a limit counts off the menu, so that it needs no rows."""
    policy, rate = problem.policy, problem.policy.constraints[index].rate
    if rate not in ("subset", "reject", "review"):
        return ""
    if policy.options is not None:
        return " To rule such answers out, take them out of `options`."
    steps = []
    has_subsets = policy.max_subset > 1 and problem.menu.classes > 2 and not policy.criterion
    if rate != "reject" and has_subsets:
        steps.append("set `max_subset` to 1")
    if rate != "subset" and problem.menu.rejects:
        steps += ["leave `criterion` out"] if policy.criterion else []
        steps.append("set `costs.reject` to null")
    return f" To rule such answers out, {series(steps)}." if steps else ""


def _absent(certify: LabelledSample, index: int) -> str | list[str] | None:
    """The classes of a term that has no certify row at all."""
    problem = certify.problem
    means = problem.rates[index].means
    empty = [mean.among for mean in means if not certify.units(mean.among, mean.scope)]
    if not empty or empty[0].all():
        return None
    names = [name for name, among in zip(problem.evidence.classes, empty[0], strict=True) if among]
    return names[0] if len(names) == 1 else names


def _in_source_terms(refusal: Refusal, evidence: Evidence, among: Bools | None) -> Refusal:
    """Says it in terms of what a person can gather: a table's rows, or audits.

    `among` (N,) marks the classes whose rows the refusal counts, if it counts all of theirs.
    """
    have, needed = refusal.rows_have, refusal.rows_needed
    if have is None or needed is None:
        return refusal
    if evidence.audits:
        # A rare class's count is noisy, and may be 0. Its share draws on the earlier mix too.
        if among is not None and evidence.certify.lots is None:
            per_audit = CERTIFYING_AUDITS * float(evidence.class_shares @ among)
        else:
            per_audit = max(have, 1) / evidence.audits
        audits = about(evidence.audits + max(needed - have, 1) / per_audit)
        return refusal.adding(
            f"That means about {audits:,} answered audits, and this recalibration has "
            f"{evidence.audits:,}.",
            audits_have=evidence.audits,
            audits_needed=audits,
        )
    if have and evidence.table_rows:
        table = math.ceil(evidence.table_rows * needed / have)
        return refusal.adding(
            f"That means a table of about {table:,} rows, where this one has "
            f"{evidence.table_rows:,}.",
            table_rows_needed=table,
        )
    return refusal


def about(count: float) -> int:
    """Rounded up to two figures."""
    step: int = 10 ** max(len(str(math.ceil(count))) - 2, 0)
    return math.ceil(count / step) * step


def _with_folds_advice(refusal: Refusal, problem: Problem, index: int, among: Bools) -> Refusal:
    """Says what folds would allow. `among` (N,) marks the classes that are short of rows."""
    have, needed = refusal.rows_have, refusal.rows_needed
    if have is None or needed is None:
        return refusal
    units = _fold_units(problem, among)
    if units <= have:
        return refusal
    how = "If every limit were cross-validated, this one"
    if not problem.evidence.folds:
        how = "After a fit with `--folds 5`, a cross-validated limit"
    enough = "that would do" if units >= needed else "those are still too few"
    advice = f"{how} would be tested on all {units:,} such {refusal.unit}: {enough}."
    if problem.rates[index].is_share:
        least = percent(as_shown(tightest_limit(units, problem.policy.confidence)))
        advice += f" It could be as tight as {least}, though that promise is approximate."
    return refusal.adding(advice)


def _fold_units(problem: Problem, among: Bools) -> int:
    """How many rows or lots a cross-validated limit would have. At least so many, for lots."""
    evidence = problem.evidence
    if evidence.fold_units is None:
        return LabelledSample(problem, evidence.cross_validated.certify).units(among)
    if among.all():
        return evidence.fold_units[-1]
    counts = np.array(evidence.fold_units[:-1])[among]
    return int(counts.sum() if evidence.certify.lots is None else counts.max())
