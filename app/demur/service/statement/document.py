"""Puts a statement together."""

from collections import Counter
from typing import Any

import sqlalchemy as sa

from demur.errors import InvalidInput
from demur.ledger.control.bundles import read_manifest
from demur.ledger.engine.database import Database
from demur.ledger.log.periods import alarms_during, ends_of, revisions_during
from demur.ledger.log.search import Filter
from demur.ledger.times import now, parse_time
from demur.rules.policy.parsing import parse_policy
from demur.rules.rule.menu import KINDS
from demur.service.statement.counting import PeriodTotals, count_period
from demur.service.statement.resources import (
    Bounded,
    DecisionStamp,
    Faults,
    LimitStatement,
    PeriodCounts,
    RevisionStatement,
    Statement,
)
from demur.service.statement.wording import explain, period_notices
from demur.shapes import stamp
from demur.tables.schema.context import Context


def parse_period(
    since: str | None, until: str | None, spelling: str, context: Context | None = None
) -> Filter:
    """`spelling` is how the interface writes an option's name, such as `--{}`."""
    names = spelling.format("since"), spelling.format("until")
    start = parse_time(since, names[0]) if since else None
    end = parse_time(until, names[1]) if until else None
    if start and end and start > end:
        raise InvalidInput(
            f"{names[0]} is later than {names[1]}: {stamp(start)} and {stamp(end)}.", field="since"
        )
    return Filter(since=start, until=end, context=context)


def write_statement(database: Database, wanted: Filter) -> Statement:
    issued = now()
    with database.read() as connection:
        totals = count_period(connection, wanted)
        period = totals.period
        ends = [DecisionStamp(id=number, at=at) for number, at in ends_of(connection, period)]
        alarms = alarms_during(connection, period)
        revisions = [_revision(row, totals) for row in revisions_during(connection, period)]
        models = {model for named in totals.limits.values() for model in named.tested}
        cards = {each: read_manifest(connection, each)["card"] for each in models}
    statement = Statement(
        **_counts(totals.counts),
        ledger=period.ledger,
        issued_at=issued,
        since=wanted.since,
        until=wanted.until,
        context=dict(wanted.context) if wanted.context else None,
        first=ends[0] if ends else None,
        last=ends[-1] if ends else None,
        last_outcome=period.last_outcome,
        pruned=period.pruned,
        answers={kind: totals.counts[kind] for kind in KINDS},
        limits=[
            _limit(name, totals, cards) for name, each in totals.limits.items() if each.versions
        ],
        revisions=revisions,
        alarms=alarms,
        notices=[],
    )
    return statement.model_copy(update={"notices": [*period.doubts, *period_notices(statement)]})


def _revision(row: sa.Row[*tuple[Any, ...]], totals: PeriodTotals) -> RevisionStatement:
    """A period with no parts lists the limits of all its revisions, so they are added here."""
    policy = parse_policy(row.policy)
    if not totals.counts["decisions"]:
        for constraint in policy.constraints:
            totals.limits[str(constraint.name)].add(policy, constraint, [row.model], 0)
    return RevisionStatement.of(
        row,
        **_counts(totals.revisions[row.revision]),
        note=policy.note,
        audit=policy.audit,
        limits={str(each.name): each.max for each in policy.constraints},
    )


def _counts(counts: Counter[str]) -> dict[str, Any]:
    return {name: counts[name] for name in PeriodCounts.model_fields}


def _limit(name: str, totals: PeriodTotals, cards: dict[str, Any]) -> LimitStatement:
    named = totals.limits[name]
    judged = named.record.judge(named.confidence)
    versions = [each.model_copy(update={"parts": parts}) for each, parts in named.versions.items()]
    tightest = min(each.max for each in versions)
    limit = LimitStatement.of(
        named.latest,
        name=name,
        parts=named.versions.total(),
        verdict=judged.verdict,
        uncovered=totals.counts["decisions"] - named.in_force,
        loosened=sum(each.parts for each in versions if each.max > tightest),
        confidence=named.confidence,
        faults=Faults.of(judged.faults, found=judged.found),
        counted=Bounded.of(judged.counted),
        allowed=Bounded.of(judged.allowed),
        rate=Bounded.of(judged.rate),
        versions=versions,
        caveats=[
            *dict.fromkeys(each for model in named.tested for each in cards[model]["caveats"])
        ],
        reservations=[],
        reason="",
        notes=[],
    )
    return explain(limit, named, totals)
