"""Puts a statement together, as the body of GET /statement. The page shows nothing else."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from demur.errors import InvalidInput
from demur.ledger.control.bundles import read_manifest
from demur.ledger.engine.database import Database
from demur.ledger.log.periods import alarms_during, revisions_during, times_of
from demur.ledger.log.search import Filter
from demur.ledger.times import now, parse_time, stamp
from demur.model.bundle.card import caveats_of
from demur.rules.policy.constraint import TESTED, Constraint
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import SegmentLimit
from demur.rules.policy.wording import says
from demur.rules.rule.menu import KINDS
from demur.service.statement.census import Census, Volume, take_census
from demur.service.statement.wording import limit_notes, period_notices, reason, reservations
from demur.tables.schema.context import Context

Json = dict[str, Any]


@dataclass
class _History:
    """What one name stood for. `versions` has the parts decided under each form of the limit.

    tested  the models on whose held-out rows it was certified or cross-validated
    """

    versions: dict[tuple[str, float, str, bool], int] = field(default_factory=dict)
    latest: tuple[str, float, str, bool] = ("", 0.0, "", False)
    confidence: float = 0.0
    has_priors: bool = False
    is_on_workload: bool = False
    tested: dict[str, None] = field(default_factory=dict)

    def add(self, policy: Policy, constraint: Constraint, model: str, parts: int) -> None:
        guarantee = policy.guarantee_of(constraint)
        self.latest = says(constraint, by_lot=False), constraint.max, guarantee, constraint.is_share
        self.versions[self.latest] = self.versions.get(self.latest, 0) + parts
        self.confidence = max(self.confidence, policy.confidence)
        self.has_priors |= policy.priors is not None
        terms = constraint.terms or (constraint,)
        self.is_on_workload |= any(each.rate == "workload" for each in terms)
        if guarantee in TESTED:
            self.tested[model] = None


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


def write_statement(database: Database, wanted: Filter) -> Json:
    issued = now()
    census = take_census(database, wanted)
    selection, histories = census.selection, defaultdict[str, _History](_History)
    with database.read() as connection:
        times = times_of(connection, selection)
        alarms = alarms_during(connection, selection)
        revisions = [
            _revision(row, census, histories) for row in revisions_during(connection, selection)
        ]
        models = {model for history in histories.values() for model in history.tested}
        caveats = {each: caveats_of(read_manifest(connection, each)["card"]) for each in models}
    document = {
        "ledger": selection.ledger,
        "issued_at": stamp(issued),
        "since": _stamp(wanted.since),
        "until": _stamp(wanted.until),
        "context": wanted.context and dict(wanted.context),
        "first": {"id": selection.ids[0], "at": stamp(times[0])} if times else None,
        "last": {"id": selection.ids[-1], "at": stamp(times[-1])} if times else None,
        "last_outcome": selection.last_outcome,
        "pruned": selection.pruned,
        **_volume(census.total),
        "answers": dict(zip(KINDS, census.total.kinds, strict=True)),
        "limits": [_limit(name, history, census, caveats) for name, history in histories.items()],
        "revisions": revisions,
        "alarms": [
            {
                name: _stamp(value) if isinstance(value, datetime) else value
                for name, value in vars(alarm).items()
                if name != "resume_after"
            }
            for alarm in alarms
        ],
    }
    is_over = wanted.until is None or wanted.until <= issued
    return document | {"notices": [*selection.doubts, *period_notices(document, is_over=is_over)]}


def _revision(
    row: sa.Row[*tuple[Any, ...]], census: Census, histories: dict[str, _History]
) -> Json:
    """Describe a revision, and add its limits to their histories if they applied to anything."""
    policy, volume = parse_policy(row.policy), census.revisions.get(row.revision, Volume())
    if volume.decisions or not census.total.decisions:
        for constraint in census.policies.get(row.revision, policy).constraints:
            name = str(constraint.name)
            if (parts := census.covered[row.revision, name]) or not _is_idle(census, constraint):
                histories[name].add(policy, constraint, row.model, parts)
    return {
        "revision": row.revision,
        "at": stamp(row.at),
        "author": row.author,
        "cause": row.cause,
        "model": row.model,
        "note": policy.note,
        "audit": policy.audit,
        "limits": {str(each.name): each.max for each in policy.constraints},
        **_volume(volume),
    }


def _is_idle(census: Census, constraint: Constraint) -> bool:
    """Whether it is on a segment that the statement has no call to list while that has no parts."""
    if not isinstance(constraint, SegmentLimit) or not constraint.values:
        return False
    return constraint.unknown or bool(census.selection.wanted.context)


def _volume(volume: Volume) -> Json:
    return {
        "decisions": volume.decisions,
        "audits": volume.audits,
        "audits_answered": volume.audits_answered,
        "audits_missing": volume.audits - volume.audits_answered,
        "other_outcomes": volume.other_outcomes,
        "never_drawn": volume.never_drawn,
        "uncovered": volume.uncovered,
        "held_labels": volume.held_labels,
    }


def _limit(name: str, history: _History, census: Census, caveats: dict[str, list[str]]) -> Json:
    record, selection = census.limits[name], census.selection
    # With no start, the period is the log as it stands, and nothing is missing from that.
    is_whole = not (selection.pruned and selection.wanted.since)
    tightest = min(most for _, most, *_ in history.versions)
    fields, finding = ("says", "max", "guarantee", "is_share"), record.judge(history.confidence)
    entry: Json = {
        "name": name,
        **dict(zip(fields, history.latest, strict=True)),
        "confidence": history.confidence,
        "parts": sum(history.versions.values()),
        "uncovered": census.total.decisions - census.in_force[name],
        "loosened": sum(
            parts for (_, most, *_), parts in history.versions.items() if most > tightest
        ),
        "faults": finding.faults._asdict() | {"found": finding.found},
        "counted": finding.counted._asdict(),
        "allowed": finding.allowed._asdict(),
        "rate": finding.rate._asdict(),
        "verdict": finding.verdict if is_whole or finding.verdict != "kept" else "unproven",
        "caveats": [*dict.fromkeys(each for model in history.tested for each in caveats[model])],
        "versions": [
            dict(zip(fields, version, strict=True)) | {"parts": parts}
            for version, parts in history.versions.items()
        ],
    }
    entry["reservations"] = reservations(
        entry,
        census.total.decisions,
        selection,
        changed_subject=record.changed_subject,
        unplanned=census.total.held_labels * history.is_on_workload,
    )
    notes = limit_notes(entry, has_priors=history.has_priors)
    return entry | {"reason": reason(entry, finding.verdict), "notes": notes}


def _stamp(moment: datetime | None) -> str | None:
    return stamp(moment) if moment else None
