"""A line under running limits, on the product's own accounts and controller, with no database.

It does what the service's bookkeeper does, after each lot. The truth that it is judged by comes
from `benchmarks.promise.truth`, which shares no code with the accounts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.promise.truth import Json, true_excess
from demur.arrays import Bools, Floats, Ints
from demur.model.evidence import Evidence
from demur.model.scoring.scores import Scores
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Solution
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import LABEL
from demur.rules.rule.rule import Rule
from demur.rules.running.account import Account
from demur.rules.running.charges import sampling_margin
from demur.rules.running.controller import Setting, choose_settings, steer
from demur.rules.running.entries import Case, Column, Tariff
from demur.rules.running.limit import Answer, kind_of, partwise_limits
from demur.rules.solver import solve_policy

NEVER = np.iinfo(np.int64).max
UNKNOWN = -1

Inspectors = Callable[[Ints, Bools], Ints]
"""From the places of some parts (n,) and which are faults: the place by which each is answered."""


def at_once(places: Ints, is_fault: Bools) -> Ints:
    return places


def solve(evidence: Evidence, policy: Json) -> Rule:
    outcome = solve_policy(evidence, Policy.model_validate(policy), seconds=600)
    assert isinstance(outcome, Solution), outcome
    return outcome.rule


class Served(NamedTuple):
    """One rule on M points.

    answers  (M,) each a number whose bits are its classes
    held     (M,) whatever the audit draw
    excess   (M, N) the truth about the first limit: fault − limit·counted, by true class
    """

    answers: Ints
    held: Bools
    excess: Floats


class PriceList:
    """A tariff's entries, each worked out when its case first comes up."""

    def __init__(self, tariff: Tariff, classes: int) -> None:
        self._tariff, self._table = tariff, np.zeros((1, len(Column)))
        self._rows = np.zeros((2**classes, 2**classes, 2, classes + 1), np.int32)

    def entries(self, answers: Ints, withheld: Ints, audit: Ints, truths: Ints) -> Floats:
        """(n, columns) for answers as bits, and truths that may be UNKNOWN."""
        cases = answers, withheld if self._tariff.screening else answers, audit, truths
        while not (rows := self._rows[cases]).all():
            case = tuple(int(each[rows.argmin()]) for each in cases)
            self._rows[case] = len(self._table)
            self._table = np.vstack([self._table, self._entry(*case)])
        return self._table.take(rows, axis=0)

    def _entry(self, answer: int, withheld: int, audit: int, truth: int) -> Floats:
        given, known = _classes(answer), None if truth == UNKNOWN else truth
        case = Case(kind_of(given), given, bool(audit), known, _classes(withheld))
        return self._tariff.entry(case)


def _classes(bits: int) -> Answer:
    return tuple(index for index in range(bits.bit_length()) if bits >> index & 1)


class Revision:
    """A policy with its solved rule, on the points that a line draws its parts from."""

    def __init__(self, evidence: Evidence, policy: Json, points: Scores) -> None:
        policy = {"guarantee": "running"} | policy
        self.policy, self.rule = Policy.model_validate(policy), solve(evidence, policy)
        assert self.rule.steering
        self.steering, self._points = self.rule.steering, points
        self._first = policy["constraints"][0]
        limits = partwise_limits(self.policy, evidence.classes).values()
        self._limits = {each.constraint.name: each for each in limits}
        self.serve, self.price_list = cache(self._serve), cache(self._price_list)
        self.solved = self.serve(())

    def _serve(self, settings: tuple[Setting, ...]) -> Served:
        answers = decide(steer(self.rule, settings), self._points)
        bits = answers.members @ (1 << np.arange(answers.members.shape[1]))
        return Served(bits, answers.kind != LABEL, true_excess(self._first, answers))

    def _price_list(self, name: str, stake: float, screening: bool) -> PriceList:
        tariff = Tariff(self._limits[name], self.policy.audit, stake, screening)
        return PriceList(tariff, len(self.steering.classes))


@dataclass(frozen=True)
class Lot:
    """What became of the n parts of one lot. Each is (n,)."""

    audit: Bools
    reviewed: Bools
    excess: Floats


class Line:
    """Takes up to `parts` parts. Its revisions must all have the same accounts.

    The first limit is the one that is judged: `broke_bound` once its true excess has been over
    `excess_bound`, and `broke_promise` once it has been over the allowance and the parts in flight.
    """

    def __init__(
        self,
        revision: Revision,
        parts: int,
        rng: np.random.Generator,
        inspectors: Inspectors = at_once,
        audit_parts: int = 10_000,
    ) -> None:
        self._rng, self._inspectors, self._audit_parts = rng, inspectors, audit_parts
        self.accounts = {each.account: Account() for each in revision.steering.controls}
        self._unanswered, self._answered = np.zeros((2, len(self.accounts), parts, len(Column)))
        self._due = np.full(parts, NEVER)
        self._late: Ints = np.empty(0, np.int64)  # Settled, with an outcome still to come.
        self._excess = np.zeros(parts + 1)  # The true sum over the first so many parts.
        self.sent = self.settled = self.most_in_flight = self.reviewed = self.held = 0
        self.broke_bound = self.broke_promise = False
        self.revise(revision)

    @property
    def account(self) -> Account:
        return self.accounts[self.settings[0].account]

    @property
    def state(self) -> str:
        return self.settings[0].state

    @property
    def excess(self) -> float:
        return float(self._excess[self.sent])

    def revise(self, revision: Revision) -> None:
        self.revision = revision
        for control in revision.steering.controls:
            account = self.accounts[control.account].under(control, revision.policy.audit)
            self.accounts[control.account] = account
        self._review()

    def send(self, points: Ints, truths: Ints) -> Lot:
        """Decide one lot, draw its audits, and act on the outcomes that have come."""
        revision, start, stop = self.revision, self.sent, self.sent + len(points)
        served = revision.serve(self.settings)
        audit = self._rng.random(len(points)) < revision.policy.audit
        lot = Lot(audit, served.held[points], served.excess[points, truths])
        held = lot.reviewed | audit
        self._due[start:stop][held] = self._inspectors(
            np.arange(start, stop)[held], lot.excess[held] > 0
        )
        cases = served.answers[points], revision.solved.answers[points], audit.view(np.int8)
        for index, setting in enumerate(self.settings):
            prices = revision.price_list(setting.name, setting.stake, setting.screening)
            self._unanswered[index, start:stop] = prices.entries(*cases, 0 * truths + UNKNOWN)
            self._answered[index, start:stop] = prices.entries(*cases, truths)
        self._excess[start + 1 : stop + 1] = self.excess + np.cumsum(lot.excess)
        self.sent, self.most_in_flight = stop, max(self.most_in_flight, stop - self.settled)
        self.reviewed += int(lot.reviewed.sum())
        self.held += int(held.sum())
        self._post()
        self._review()
        self._judge(start)
        return lot

    def _post(self) -> None:
        span = slice(self.settled, self.sent)
        has_come = self._due[span] < self.sent
        entries = np.where(has_come[:, None], self._answered[:, span], self._unanswered[:, span])
        awaited = entries[:, :, Column.AWAITED].any(axis=0)
        overdue = max(0, len(awaited) - self._audit_parts)
        count = (
            overdue + int(awaited[overdue:].argmax()) if awaited[overdue:].any() else len(awaited)
        )
        is_new = self._due[self._late] < self.sent
        late = self._late[is_new]
        corrections = self._answered.take(late, axis=1) - self._unanswered.take(late, axis=1)
        for index, (key, account) in enumerate(self.accounts.items()):
            tables = corrections[index], entries[index, :count], entries[index, count:]
            self.accounts[key] = account.posted(*tables)
        to_come = (~has_come & (self._due[span] < NEVER))[:count].nonzero()[0]
        self._late = np.concatenate([self._late[~is_new], self.settled + to_come])
        self.settled += count

    def _review(self) -> None:
        steering = self.revision.steering
        for control in steering.controls:
            self.accounts[control.account] = self.accounts[control.account].reviewed(control)
        self.settings = choose_settings(steering, self.accounts)

    def _judge(self, start: int) -> None:
        account, confidence = self.account, self.revision.policy.confidence
        bound = account.excess + sampling_margin(account.stakes, confidence)
        self.broke_bound |= bool(self._excess[self.settled] > bound + 1e-6)
        in_flight = self.most_in_flight * self.revision.steering.controls[0].span
        worst = self._excess[start : self.sent + 1].max()
        self.broke_promise |= bool(worst > account.allowance(confidence) + in_flight)
