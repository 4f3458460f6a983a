"""From the log to each account's entries, on the terms under which each part was decided."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from demur.arrays import Bools, Floats, Ints
from demur.deciding.rule_inputs import RuleInputs
from demur.evaluation.losses import UNKNOWN, members_of, truths_of
from demur.ledger.control.budget import read_answered
from demur.ledger.control.revisions import read_revision
from demur.ledger.gaps import Gaps
from demur.ledger.head import read_gaps
from demur.ledger.log.reading import DecisionRows, read_decisions
from demur.rules.policy.parsing import parse_policy
from demur.rules.rule.answers import decide
from demur.rules.rule.rule import Rule
from demur.rules.running.account import Column
from demur.rules.running.limit import PartwiseLimit, partwise_limits
from demur.service.budget.entries import ChargedParts, entries
from demur.service.steps import StepState

_MOST_REVISIONS = 16


class Entries(NamedTuple):
    """One account's `table` (n, columns), for the decisions that it is on, by rising id."""

    ids: Ints
    table: Floats


NO_ENTRIES = Entries(np.empty(0, np.int64), np.empty((0, len(Column))))


class _RunningRule(NamedTuple):
    """A revision's rule as it was solved, with its model's classes and its limits by name."""

    rule: Rule
    classes: tuple[str, ...]
    limits: dict[str, PartwiseLimit]


class EntryReader:
    """All that it keeps is a cache, so a restart loses nothing. One thread may use it."""

    def __init__(self) -> None:
        self._revisions: dict[int, _RunningRule] = {}
        self._in_flight: dict[str, Entries] = {}
        self._ids, self._outcome, self._gaps = range(0), 0, Gaps()

    def read(
        self, connection: sa.Connection, ids: Collection[int], outcome: int
    ) -> dict[str, Entries]:
        """By account, as they stood after the outcome with this id."""
        return _merged(self._read(connection, ids, outcome))

    def in_flight(self, connection: sa.Connection, ids: range, outcome: int) -> dict[str, Entries]:
        """The same, but it reads only what is new since the last call."""
        kept, gaps = range(ids.start, self._ids.stop), read_gaps(connection)
        if ids.start not in self._ids or ids.stop < kept.stop or gaps != self._gaps:
            kept = range(ids.start, ids.start)
        pieces = []
        if kept:
            for account, held in self._in_flight.items():
                first = held.ids.searchsorted(kept.start)
                pieces.append((account, Entries(held.ids[first:], held.table[first:])))
            answered = read_answered(connection, range(self._outcome + 1, outcome + 1))
            pieces += self._read(connection, [each for each in answered if each in kept], outcome)
        pieces += self._read(connection, range(kept.stop, ids.stop), outcome)
        self._in_flight, self._ids, self._outcome, self._gaps = _merged(pieces), ids, outcome, gaps
        return self._in_flight

    def _read(
        self, connection: sa.Connection, ids: Collection[int], outcome: int
    ) -> Iterator[tuple[str, Entries]]:
        if not ids:
            return
        rows = read_decisions(connection, ids, "truth", as_of=outcome)
        by_revision: dict[int, dict[int, StepState]] = defaultdict(dict)
        for step in np.unique(rows.step).tolist():
            if (state := StepState.read(connection, step)).settings:
                by_revision[state.revision][step] = state
        for revision, states in by_revision.items():
            own = rows[np.isin(rows.step, list(states)) & ~rows.retest]
            if len(own):
                yield from _entries(connection, self._rule(connection, revision), own, states)

    def _rule(self, connection: sa.Connection, number: int) -> _RunningRule:
        if number not in self._revisions:
            if len(self._revisions) >= _MOST_REVISIONS:
                self._revisions.clear()
            revision = read_revision(connection, number)
            rule, policy = Rule.from_dict(revision.rule), parse_policy(revision.policy)
            assert rule.steering
            limits = partwise_limits(policy, rule.steering.classes, rule.segments).values()
            named = {each.name: each for each in limits}
            self._revisions[number] = _RunningRule(rule, rule.steering.classes, named)
        return self._revisions[number]


def _entries(
    connection: sa.Connection,
    running: _RunningRule,
    rows: DecisionRows,
    states: dict[int, StepState],
) -> Iterator[tuple[str, Entries]]:
    """For decisions under one revision, whose steps are among `states`, by rising step."""
    rule, classes, limits = running
    settings = [state.settings for state in states.values()]
    stakes = np.array([[each.stake for each in step] for step in settings])
    screening = np.array([[each.screening for each in step] for step in settings])
    steps, truths = np.searchsorted(list(states), rows.step), truths_of(rows.truth, classes)
    answers = members_of(rows.answers, classes)[rows.answer]
    withheld = answers.copy()
    if (tested := screening[steps].any(axis=1) & (truths != UNKNOWN)).any():
        withheld[tested] = _solved_answers(connection, running, rows.id[tested])
    parts = ChargedParts(rows.kind, answers, truths, rows.audit, rows.audit_probability, withheld)
    cells = np.zeros(len(rows), np.int64)
    if rule.cells:
        contexts = read_decisions(connection, rows.id.tolist(), "context").context
        cells = rule.cells.of_codes(rule.segments.codes(list(contexts)))
    for index, control in enumerate(rule.controls):
        if (own := limits[control.name].covers(cells)).any():
            some = ChargedParts._make(column[own] for column in parts)
            terms = stakes[steps[own], index], screening[steps[own], index]
            table = entries(limits[control.name], some, *terms)
            yield control.account, Entries(rows.id[own], table)


def _solved_answers(connection: sa.Connection, running: _RunningRule, ids: Ints) -> Bools:
    table = read_decisions(connection, ids.tolist(), "scores", classes=running.classes).scores
    return decide(running.rule, RuleInputs.of(running.rule).scores(table, has_novelty=True)).members


def _merged(pieces: Iterable[tuple[str, Entries]]) -> dict[str, Entries]:
    """By account. Of two entries for one decision, the later stands."""
    by_account, merged = defaultdict(list), {}
    for account, piece in pieces:
        by_account[account].append(piece)
    for account, own in by_account.items():
        ids, table = map(np.concatenate, zip(*reversed(own), strict=True))
        ids, latest = np.unique(ids, return_index=True)
        merged[account] = Entries(ids, table[latest])
    return merged
