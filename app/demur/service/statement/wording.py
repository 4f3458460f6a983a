"""A statement's reasons and warnings, in words for somebody who does not know demur."""

from demur.figures import amount, rate, stated
from demur.service.statement.counting import NamedLimit, PeriodTotals
from demur.service.statement.resources import LimitStatement, Statement


def period_notices(statement: Statement) -> list[str]:
    notices, decisions = [], statement.decisions
    if statement.pruned:
        first = statement.first
        left = f"This statement begins at decision {first.id:,}." if first else "None is left."
        lost = (
            "The start of this period was pruned from the log, so its parts may be missing, and no "
            "limit can be called kept."
            if statement.since
            else "The oldest decisions were pruned from the log, and nothing is said of them."
        )
        notices.append(f"{lost} {left}")
    if not decisions:
        notices.append("The log has no decisions in this period, and so no audits.")
    elif never := statement.never_drawn:
        notices.append(
            f"{never:,} of the {decisions:,} parts were decided with no audits: the audit share "
            "was 0. Each counts at its worst."
        )
    if uncovered := statement.uncovered:
        notices.append(f"No limit at all covered {uncovered:,} of the {decisions:,} parts.")
    if decisions and not statement.audits_answered:
        notices.append("No audits were answered in this period, so no rate can be estimated.")
    if missing := statement.audits_missing:
        notices.append(
            f"The outcome is missing for {missing:,} of the {statement.audits:,} audits. Each "
            "counts at its worst until it is answered."
        )
    if statement.context:
        notices.append(
            "This statement is about the parts of one context. A limit without `per` or `where` "
            "was set for the whole line, and promised nothing for these parts alone."
        )
    if statement.until and statement.until > statement.issued_at:
        notices.append("The period is not over yet. This statement covers it so far.")
    return notices


def explain(limit: LimitStatement, named: NamedLimit, totals: PeriodTotals) -> LimitStatement:
    """The limit with its reservations, reason and notes. A pruned start may cost it its verdict."""
    reservations, period = _reservations(limit, named, totals), totals.period
    grounds = _compare_rates(limit) if limit.faults.bound is None else _compare_faults(limit)
    # With no start, the period is the log as it stands, and nothing is missing from that.
    is_cut = period.pruned and period.wanted.since
    verdict = "unproven" if is_cut and limit.verdict == "kept" else limit.verdict
    notes = {
        "Each part is held to the limit as it stood when the part was decided.": (
            len({each.says for each in limit.versions}) > 1 and limit.faults.bound is not None
        ),
        "The policy assumed a mix of classes. This statement counts the parts as they came.": (
            named.has_priors
        ),
        "A running limit promises to stay within an allowance above its maximum. This verdict "
        "grants no allowance.": verdict != "kept"
        and any(each.guarantee == "running" for each in limit.versions),
    }
    reason = " ".join([*reservations, grounds])
    return LimitStatement.of(
        limit,
        verdict=verdict,
        reservations=reservations,
        reason=reason if limit.parts else "No part was decided under this limit.",
        notes=[note for note, applies in notes.items() if applies],
    )


def _reservations(limit: LimitStatement, named: NamedLimit, totals: PeriodTotals) -> list[str]:
    """What the verdict leaves out, to stand beside it."""
    period, decisions = totals.period, totals.counts["decisions"]
    unplanned = totals.counts["held_labels"] * named.is_on_workload
    maxima = sorted({each.max for each in limit.versions})
    tightest, loosest = (stated(each, limit.is_share) for each in (maxima[0], maxima[-1]))
    looser = loosest if len(maxima) == 2 else f"up to {loosest}"
    gone = period.ids.start - 1
    found = {
        f"The limit was not in force for {limit.uncovered:,} of the {decisions:,} parts, and "
        "nothing is said of those.": limit.uncovered,
        f"For {limit.loosened:,} of its {limit.parts:,} parts the maximum was {looser}, and "
        f"not {tightest}.": limit.loosened,
        f"People also saw {unplanned:,} labelled parts that the line held, as for an alarm or a "
        "stuck gauge. The limit does not count those.": unplanned,
        "This name stood for different rates in this period.": named.record.changed_subject,
        f"Decisions up to {gone:,} were pruned, and nothing is said of those.": period.pruned,
        "A restored copy or a wrong clock bears on this period: see the notices.": period.doubts,
    }
    return [words for words, applies in found.items() if applies]


def _compare_faults(limit: LimitStatement) -> str:
    faults, allowed, verdict = limit.faults, limit.allowed, limit.verdict
    assert faults.bound is not None and faults.lower is not None and faults.found is not None
    assert allowed.bound is not None and allowed.lower is not None
    most, least = amount(faults.bound, "up"), amount(faults.lower, "down")
    fewest = amount(allowed.lower, "down")
    if faults.bound == faults.lower:
        made = f"The faults came to exactly {amount(faults.bound)}"
    else:
        span = {"kept": f"at most {most}", "broken": f"at least {least}"}
        made = f"The faults came to {span.get(verdict, f'between {least} and {most}')}"
    if allowed.bound == allowed.lower:
        permitted = amount(allowed.bound)
    else:
        highest = amount(allowed.bound, "up")
        span = {"kept": f"at least {fewest}", "broken": f"at most {highest}"}
        permitted = span.get(verdict, f"between {fewest} and {highest}")
    seen = f" Faults on record: {amount(faults.found)}." * (
        faults.found > 0 and faults.bound != faults.lower
    )
    if verdict == "broken" and faults.lower <= allowed.bound and limit.rate.lower is not None:
        share = rate(limit.rate.lower, limit.is_share, "down")
        return f"{made}, a rate of at least {share}, which is more than the limit allowed.{seen}"
    doubt = " The evidence cannot tell whether it was kept." * (verdict == "unproven")
    return f"{made}, and the limit allowed {permitted}.{seen}{doubt}"


def _compare_rates(limit: LimitStatement) -> str:
    found = limit.rate
    if found.bound is None or found.lower is None:
        return "This sum of rates has no value for the period as a whole."
    most, least = rate(found.bound, False, "up"), rate(found.lower, False, "down")
    return {
        "kept": f"The sum came to at most {most}, which is within every maximum that it had.",
        "broken": f"The sum came to at least {least}, which is over every maximum that it had.",
        "unproven": f"The sum came to between {least} and {most}, which settles nothing.",
    }[limit.verdict]
