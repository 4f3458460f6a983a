"""A comparison, as a task for a child process. The child keeps its work for the next one."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from datetime import datetime

import numpy as np

from demur.ledger.control.revisions import Revision, read_revision
from demur.ledger.control.shadows import Shadow
from demur.ledger.engine.database import Database
from demur.ledger.head import Head
from demur.ledger.log.audits import latest_audits
from demur.ledger.log.outcomes import latest_outcomes
from demur.ledger.log.search import Filter, find_ids, narrow
from demur.model.model import Model
from demur.rules.policy.parsing import parse_policy
from demur.rules.results.results import Solution
from demur.rules.rule.rule import Rule
from demur.service.active import load_model
from demur.service.log.chances import read_stretches
from demur.service.revisions.deployment import find_differences
from demur.service.shadow.comparison import Json, Sample, compare_models, no_comparison
from demur.service.shadow.replays import Answered, Contender, Replays
from demur.service.shadow.solving import Unsolved, solve_for_shadow
from demur.service.steps import StepState
from demur.tables.exports.chances import word_never_drawn

AUDIT_ROWS, DECISION_ROWS = 10_000, 4_000
_MOST_CELLS = 2_000_000  # A model of very many features gets shorter windows.
_FEWEST_ROWS = 500


@dataclass(frozen=True)
class Question:
    """All that a comparison depends on. `since` replaces the time when the shadow was placed."""

    shadow: Shadow
    head: Head
    last_outcome: int
    since: datetime | None


@dataclass(frozen=True)
class _Prepared:
    """The shadow under one revision. It has no `replays` unless the policy could be solved."""

    key: tuple[str, str, Revision]
    active: Model
    shadow: Model
    output: Solution | Unsolved
    replays: Replays | None


_prepared: list[_Prepared] = []  # The latest.


def compare_in_child(url: str, db_seconds: float, solve_seconds: float, asked: Question) -> Json:
    with closing(Database(url, db_seconds)) as database:
        prepared = _prepare(database, asked, solve_seconds)
        output, replays = prepared.output, prepared.replays
        about = {
            "active_model": prepared.active.id,
            "revision": asked.head.revision,
            "differences": find_differences(database, prepared.active, prepared.shadow),
        }
        if isinstance(output, Unsolved):
            refused: Json = {"result": None, "refusal": asdict(output), "awaited": 0, "notices": []}
            return about | refused | no_comparison()
        assert replays
        result = {"result": output.result.model_dump(mode="json"), "refusal": None}
        return about | result | _compare(database, asked, replays, output)


def _prepare(database: Database, asked: Question, solve_seconds: float) -> _Prepared:
    with database.read() as connection:
        revision = read_revision(connection, asked.head.revision)
    key = asked.head.ledger, asked.shadow.model, revision
    last = _prepared[0] if _prepared else None
    if last and getattr(last.output, "code", None) == "solve_timeout":
        last = None
    if last and last.key == key:
        return last
    active = load_model(database, revision.model, last.active if last else None)
    shadow = load_model(database, asked.shadow.model, last.shadow if last else None)
    if last and last.shadow.id == shadow.id and last.key[2].policy == revision.policy:
        output = last.output  # Only the active model has changed, as on a line that learns.
    else:
        output = solve_for_shadow(database, shadow, parse_policy(revision.policy), solve_seconds)
    replays = None
    if isinstance(output, Solution):
        in_force = Contender(active, Rule.from_dict(revision.rule))
        replays = Replays(revision, in_force, Contender(shadow, output.rule))
    _prepared[:] = [_Prepared(key, active, shadow, output, replays)]
    return _prepared[0]


def _compare(database: Database, asked: Question, replays: Replays, solved: Solution) -> Json:
    head, placed = asked.head, asked.shadow.after_decision
    kept = range(head.last_pruned + 1, head.last_decision + 1)
    most = max(_FEWEST_ROWS, _MOST_CELLS // len(replays.shadow.model.schema.features))
    with database.read() as connection:
        if asked.since:
            ids = narrow(connection, kept, Filter(since=asked.since))
        else:
            ids = range(max(kept.start, placed + 1), kept.stop)
        latest = head.gaps.listed(head.gaps.last(ids, min(most, DECISION_ROWS)))
        answered = Filter(audit=True, answered=True)
        audits = find_ids(connection, ids, min(most, AUDIT_ROWS), answered, falling=True)
        start = audits[-1] if len(audits) == min(most, AUDIT_ROWS) else ids.start
        period = read_stretches(connection, range(start, ids.stop))
        awaited = find_ids(connection, ids, AUDIT_ROWS, Filter(audit=True, answered=False))
        outcomes = latest_outcomes(connection, {*latest, *audits})
        has_earlier = bool(latest_audits(connection, range(kept.start, placed + 1), 1))
        is_moved = StepState.read(connection, head.step).moves_rule
    rows = replays.read(database, {*latest, *audits})
    both = {number: row for number, row in rows.items() if isinstance(row, Answered)}
    used = {each: both[each] for each in reversed(audits) if each in both and each in outcomes}
    chances = period.at(np.array(list(used), np.int64))
    sample = Sample(
        {number: both[number] for number in latest if number in both},
        used,
        {number: outcome.truth for number, outcome in outcomes.items()},
        period.floor / np.maximum(chances, period.floor),
    )
    notices = list(_word_left_out(rows))
    if min(both, default=placed + 1) <= placed:
        notices.append(
            "This includes parts from before the shadow was placed. If it was fitted on any of "
            "them, as on an export of this log, it looks better here than it is."
        )
    elif has_earlier and not asked.since:
        notices.append(
            "Parts from before the shadow was placed are left out, since it may have been fitted "
            "on them."
        )
    if awaited:
        notices.append(
            f"{len(awaited):,} of the audits have no outcome yet. If those are the hard parts, "
            "both models look better here than they are."
        )
    if period.never_drawn and used:
        notices.append(word_never_drawn(period.never_drawn))
    if is_moved:
        notices.append(
            "A running limit has moved the line's rule. Both rules are compared as they were "
            "solved, so the line itself holds another share of parts."
        )
    if any(each.model.card.get("group") for each in (replays.active, replays.shadow)):
        notices.append(
            "The intervals count parts, not lots. Parts of one lot are alike, so the intervals "
            "are too narrow."
        )
    figures = compare_models(replays.active, replays.shadow, solved, sample)
    return figures | {"awaited": len(awaited), "notices": notices}


def _word_left_out(rows: Mapping[int, Answered | str]) -> Iterator[str]:
    """One sentence for each kind of reason, with the first such row's own words."""
    reasons = [row for row in rows.values() if isinstance(row, str)]
    for kind, count in Counter(reason.partition(".")[0] for reason in reasons).items():
        first = next(reason for reason in reasons if reason.startswith(kind))
        yield f"{count:,} of the parts are left out. {first}"
