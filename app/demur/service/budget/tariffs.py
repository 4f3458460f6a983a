"""The terms on which each logged decision is charged, from its revision and its step."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import orjson
import sqlalchemy as sa

from demur.arrays import Floats, Ints
from demur.deciding.rule_inputs import RuleInputs, unpack_rows
from demur.ledger.control.revisions import read_revision
from demur.ledger.log.audits import read_rows
from demur.ledger.log.kinds import RETESTS
from demur.ledger.log.outcomes import in_chunks, outcomes_of
from demur.rules.policy.parsing import parse_policy
from demur.rules.problem.stand_ins import NEW_CLASS
from demur.rules.rule.cells import Cells
from demur.rules.rule.rule import Rule
from demur.rules.running.entries import Case, Column, Tariff
from demur.rules.running.limit import Answer, PartwiseLimit, kind_of, partwise_limits
from demur.service.steps import StepState
from demur.tables.schema.context import Context

_MOST_KEPT = 256
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True, eq=False)
class Schedule:
    """A tariff for each account, and the solved `rule`. Steps that charge alike share one."""

    tariffs: Mapping[str, Tariff] = field(default_factory=dict)
    rule: Rule | None = None
    classes: Mapping[str, int] = field(default_factory=dict)

    @property
    def is_screening(self) -> bool:
        return any(each.screening for each in self.tariffs.values())

    @property
    def cells(self) -> Cells | None:
        return self.rule.cells if self.rule else None

    def cells_of(self, contexts: Sequence[Context | None]) -> Ints:
        """(n,) the cells of parts that were logged with these contexts."""
        if self.cells is None:
            return np.zeros(len(contexts), np.int64)
        return self.cells.of_codes(self.cells.segments.codes(contexts))

    def entry(self, account: str, case: Case) -> Floats:
        tariff = self.tariffs.get(account)
        return tariff.entry(case) if tariff else np.zeros(len(Column))


FREE = Schedule()
Charged = tuple[Schedule, Case]


class _Logged(NamedTuple):
    number: int
    decision: dict[str, Any]
    scores: bytes

    @property
    def step(self) -> int:
        return int(self.decision.get("step", 0))


class Schedules:
    """Loads the schedule of any step, and keeps the latest. One thread may use it."""

    def __init__(self) -> None:
        self._by_step: dict[int, Schedule] = {}
        self._by_terms: dict[object, Schedule] = {}
        self._revisions: dict[int, tuple[Rule, float, dict[str, PartwiseLimit]]] = {}

    def at(self, connection: sa.Connection, step: int) -> Schedule:
        for cache in (self._by_step, self._by_terms, self._revisions):
            if len(cache) > _MOST_KEPT:
                cache.clear()
        if step not in self._by_step:
            self._by_step[step] = self._load(connection, StepState.read(connection, step))
        return self._by_step[step]

    def read_cases(
        self, connection: sa.Connection, numbers: Collection[int], *outcomes: int
    ) -> Iterator[tuple[int, list[Charged]]]:
        """Each decision that some account charges, as it stood after each of these outcome ids."""
        for some in in_chunks(numbers, _ROWS_AT_ONCE):
            truths: list[dict[int, str]] = [{} for _ in outcomes]
            for outcome in outcomes_of(connection, some):
                for known, last in zip(truths, outcomes, strict=True):
                    if outcome.id <= last:
                        known[outcome.decision] = outcome.truth
            logged = (
                _Logged(row.id, orjson.loads(row.answer), row.scores)
                for row in read_rows(connection, some, "decision", "answer", "scores")
                if row.decision not in RETESTS
            )
            for schedule, run in groupby(logged, lambda each: self.at(connection, each.step)):
                if schedule is not FREE:
                    yield from _cases(schedule, list(run), truths)

    def _load(self, connection: sa.Connection, state: StepState) -> Schedule:
        if not state.settings:
            return FREE
        charging = tuple((each.stake, each.screening) for each in state.settings)
        terms = state.revision, state.holds_all, charging
        if terms not in self._by_terms:
            rule, audit, limits = self._revision(connection, state.revision)
            assert rule.steering
            tariffs = {
                each.account: Tariff(
                    limits[each.name], state.audit_share(audit), each.stake, each.screening
                )
                for each in state.settings
            }
            classes = {name: index for index, name in enumerate(rule.steering.classes)}
            self._by_terms[terms] = Schedule(tariffs, rule, classes)
        return self._by_terms[terms]

    def _revision(
        self, connection: sa.Connection, number: int
    ) -> tuple[Rule, float, dict[str, PartwiseLimit]]:
        if number not in self._revisions:
            revision = read_revision(connection, number)
            rule, policy = Rule.from_dict(revision.rule), parse_policy(revision.policy)
            assert rule.steering
            limits = partwise_limits(policy, rule.steering.classes, rule.segments).values()
            named = {str(each.constraint.name): each for each in limits}
            self._revisions[number] = rule, policy.audit, named
        return self._revisions[number]


def _cases(
    schedule: Schedule, run: list[_Logged], truths: list[dict[int, str]]
) -> Iterator[tuple[int, list[Charged]]]:
    index = schedule.classes
    tested = [each for each in run if each.number in truths[-1]] if schedule.is_screening else []
    withheld = _solved_answers(schedule, tested) if tested else {}
    cells = schedule.cells_of([each.decision.get("context") for each in run]).tolist()
    for (number, decision, _), cell in zip(run, cells, strict=True):
        answer = tuple(sorted(index[name] for name in decision["classes"]))
        found = [
            index.get(known[number], NEW_CLASS) if number in known else None for known in truths
        ]
        kind, audit, solved = kind_of(answer), decision["audit"], withheld.get(number)
        yield number, [(schedule, Case(kind, answer, audit, each, solved, cell)) for each in found]


def _solved_answers(schedule: Schedule, run: list[_Logged]) -> dict[int, Answer]:
    rule = schedule.rule
    assert rule
    table = unpack_rows([each.scores for each in run], rule.menu.classes)
    choice = rule.choose(RuleInputs.of(rule).scores(table, has_novelty=True))
    return {
        each.number: tuple(members.nonzero()[0].tolist())
        for each, members in zip(run, rule.menu.unfold(choice)[1], strict=True)
    }
