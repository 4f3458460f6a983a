"""GET /shadow, as a task for a child process. The child keeps its work for the next one."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from pydantic import Field

from demur.errors import InvalidInput, PolicyRefused, SolveTimeout, TooLarge
from demur.ledger.control.revisions import Revision, read_revision
from demur.ledger.control.shadows import PlacedShadow, Shadow
from demur.ledger.engine.database import Database
from demur.ledger.head import Head
from demur.ledger.log.reading import audit_floor, read_decisions
from demur.ledger.log.search import Filter, find_ids, ids_after, narrow
from demur.model.model import Model
from demur.rules.results.results import Result, Solution, raise_if_refused
from demur.service.active import load_model
from demur.service.models.pipeline import Candidate, Pipeline, find_differences
from demur.service.models.shadow_answers import AnswerPair, ShadowAnswers
from demur.service.models.shadow_rates import ShadowRates, compare_answers
from demur.service.revisions.solver import Solver
from demur.service.steps import StepState
from demur.shapes import Resource
from demur.tables.exports.chances import word_never_drawn

AUDIT_ROWS, DECISION_ROWS = 10_000, 4_000
_MOST_CELLS = 2_000_000  # A model of very many features gets shorter windows.
_FEWEST_ROWS = 500


class ShadowRefusal(Resource):
    """Why the shadow has no rule, as the error that a promotion would meet."""

    code: str
    detail: str


class ShadowReport(ShadowRates, PlacedShadow):
    active_model: str
    revision: int = Field(description="The active one, whose policy both rules were solved for.")
    result: Result | None = Field(description="What the shadow's rule does on its held-out rows.")
    refusal: ShadowRefusal | None = Field(
        description="Why the shadow cannot keep the policy. Nothing is compared then."
    )
    differences: list[str] = Field(description="What a promotion would need `force` for.")
    awaited: int = Field(description="The audits that have no outcome yet.")
    notices: list[str] = Field(description="What is left out, and what may mislead.")


@dataclass(frozen=True)
class ShadowQuery:
    """All that a report depends on. `since` replaces the time when the shadow was placed."""

    shadow: Shadow
    head: Head
    last_outcome: int
    since: datetime | None


@dataclass(frozen=True)
class _Prepared:
    """The shadow under one revision. It has no `answers` unless the policy could be solved."""

    key: tuple[str, str, Revision]
    active: Model
    shadow: Model
    output: Solution | ShadowRefusal
    answers: ShadowAnswers | None


_prepared: list[_Prepared] = []  # The latest.


def solve_for_shadow(
    pipeline: Pipeline, model: Model, active: Revision
) -> Solution | ShadowRefusal:
    """A policy that does not suit a shadow is no error, since the policy may change."""
    try:
        return raise_if_refused(pipeline.solve(Candidate(model), active).output)
    except (PolicyRefused, InvalidInput, TooLarge, SolveTimeout) as error:
        return ShadowRefusal.of(error)


def compare_in_child(
    url: str, db_seconds: float, solve_seconds: float, asked: ShadowQuery
) -> ShadowReport:
    with closing(Database(url, db_seconds)) as database:
        prepared = _prepare(database, asked, solve_seconds)
        output, (rates, awaited, notices) = prepared.output, _compare(database, asked, prepared)
        return ShadowReport.of(
            asked.shadow,
            active_model=prepared.active.id,
            revision=asked.head.revision,
            result=output.result if isinstance(output, Solution) else None,
            refusal=None if isinstance(output, Solution) else output,
            differences=find_differences(database, prepared.active, prepared.shadow),
            awaited=awaited,
            notices=notices,
            **dict(rates),
        )


def _prepare(database: Database, asked: ShadowQuery, solve_seconds: float) -> _Prepared:
    with database.read() as connection:
        revision = read_revision(connection, asked.head.revision)
    key = asked.head.ledger, asked.shadow.model, revision
    last = _prepared[0] if _prepared else None
    if last and getattr(last.output, "code", None) == SolveTimeout.code:
        last = None
    if last and last.key == key:
        return last
    active = load_model(database, revision.model, last.active if last else None)
    shadow = load_model(database, asked.shadow.model, last.shadow if last else None)
    if last and last.shadow.id == shadow.id and last.key[2].policy == revision.policy:
        output = last.output  # Only the active model has changed, as on a line that learns.
    else:
        output = solve_for_shadow(Pipeline(Solver(database, solve_seconds)), shadow, revision)
    answers = None
    if isinstance(output, Solution):
        answers = ShadowAnswers(revision, active, shadow, output.rule)
    _prepared[:] = [_Prepared(key, active, shadow, output, answers)]
    return _prepared[0]


def _compare(
    database: Database, asked: ShadowQuery, prepared: _Prepared
) -> tuple[ShadowRates, int, list[str]]:
    """The rates, how many audits are awaited, and the notices."""
    if prepared.answers is None or not isinstance(prepared.output, Solution):
        return ShadowRates(), 0, []
    head, placed, models = (
        asked.head,
        asked.shadow.after_decision,
        (prepared.active, prepared.shadow),
    )
    kept = ids_after(head, None)
    most = max(_FEWEST_ROWS, _MOST_CELLS // len(prepared.shadow.schema.features))
    with database.read() as connection:
        if asked.since:
            ids = narrow(connection, kept, Filter(since=asked.since))
        else:
            ids = range(max(kept.start, placed + 1), kept.stop)
        latest = read_decisions(connection, head.gaps.last(ids, min(most, DECISION_ROWS)), "truth")
        answered = Filter(audit=True, answered=True)
        numbers = find_ids(connection, ids, min(most, AUDIT_ROWS), answered, falling=True)
        audits = read_decisions(connection, numbers, "truth")
        start = numbers[-1] if len(numbers) == min(most, AUDIT_ROWS) else ids.start
        floor, never_drawn = audit_floor(connection, range(start, ids.stop))
        awaited = len(find_ids(connection, ids, AUDIT_ROWS, Filter(audit=True, answered=False)))
        has_earlier = find_ids(connection, range(kept.start, placed + 1), 1, Filter(audit=True))
        is_moved = StepState.read(connection, head.step).moves_rule
    awaited += int((audits.outcome == 0).sum())  # They left the queue when they were reworked.
    latest, audits = latest[~latest.retest], audits[audits.outcome > 0]
    found = prepared.answers.read(database, {*latest.id.tolist(), *audits.id.tolist()})
    pairs = {number: each for number, each in found.items() if isinstance(each, AnswerPair)}
    latest, audits = (rows[np.isin(rows.id, list(pairs))] for rows in (latest, audits))

    notices = list(_word_left_out(found))
    if min(pairs, default=placed + 1) <= placed:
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
            f"{awaited:,} of the audits have no outcome yet. If those are the hard parts, "
            "both models look better here than they are."
        )
    if never_drawn and len(audits):
        notices.append(word_never_drawn(never_drawn))
    if is_moved:
        notices.append(
            "A running limit has moved the line's rule. Both rules are compared as they were "
            "solved, so the line itself holds another share of parts."
        )
    if any(model.card["group"] for model in models):
        notices.append(
            "The intervals count parts, not lots. Parts of one lot are alike, so the intervals "
            "are too narrow."
        )
    return compare_answers(models, prepared.output, pairs, latest, audits, floor), awaited, notices


def _word_left_out(rows: Mapping[int, AnswerPair | str]) -> Iterator[str]:
    """One sentence for each kind of reason, with the first such row's own words."""
    reasons = [row for row in rows.values() if isinstance(row, str)]
    for kind, count in Counter(reason.partition(".")[0] for reason in reasons).items():
        first = next(reason for reason in reasons if reason.startswith(kind))
        yield f"{count:,} of the parts are left out. {first}"
