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
from demur.evaluation.losses import UNKNOWN
from demur.model.evidence import Evidence
from demur.model.scoring.scores import Scores
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Solution
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import LABEL
from demur.rules.rule.rule import Rule
from demur.rules.running.account import Account, Column
from demur.rules.running.charges import sampling_margin
from demur.rules.running.controller import Setting, choose_settings, steer
from demur.rules.running.limit import partwise_limits
from demur.rules.solver import solve_policy
from demur.service.budget.entries import ChargedParts, entries

NEVER = np.iinfo(np.int64).max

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

    kind     (M,) of each answer
    answers  (M, N) its classes
    excess   (M, N) the truth about the first limit: fault − limit·counted, by true class
    """

    kind: Ints
    answers: Bools
    excess: Floats


class Revision:
    """A policy with its solved rule, on the points that a line draws its parts from."""

    def __init__(self, evidence: Evidence, policy: Json, points: Scores) -> None:
        policy = {"guarantee": "running"} | policy
        self.policy, self.rule = Policy.model_validate(policy), solve(evidence, policy)
        assert self.rule.steering
        self.steering, self._points = self.rule.steering, points
        self._first = policy["constraints"][0]
        limits = partwise_limits(self.policy, evidence.classes).values()
        self.limits = {each.constraint.name: each for each in limits}
        self.serve = cache(self._serve)
        self.solved = self.serve(())

    def _serve(self, settings: tuple[Setting, ...]) -> Served:
        answers = decide(steer(self.rule, settings), self._points)
        return Served(answers.kind, answers.members, true_excess(self._first, answers))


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

    def send(self, points: Ints, truths: Ints, chances: Floats | None = None) -> Lot:
        """Decide one lot, draw its audits, and act on the outcomes that have come.

        `chances` (n,) are those of an audit, if they are above the policy's share.
        """
        revision, start, stop = self.revision, self.sent, self.sent + len(points)
        served = revision.serve(self.settings)
        if chances is None:
            chances = np.full(len(points), revision.policy.audit)
        audit = self._rng.random(len(points)) < chances
        lot = Lot(audit, served.kind[points] != LABEL, served.excess[points, truths])
        held = lot.reviewed | audit
        self._due[start:stop][held] = self._inspectors(
            np.arange(start, stop)[held], lot.excess[held] > 0
        )
        twice = np.tile(points, 2)  # Each part as it is before its outcome comes, and after.
        parts = ChargedParts(
            served.kind[twice],
            served.answers[twice],
            np.append(np.full(len(truths), UNKNOWN), truths),
            np.tile(audit, 2),
            np.tile(chances, 2),
            revision.solved.answers[twice],
        )
        for index, setting in enumerate(self.settings):
            terms = np.full(len(twice), setting.stake), np.full(len(twice), setting.screening)
            before, after = np.split(entries(revision.limits[setting.name], parts, *terms), 2)
            self._unanswered[index, start:stop], self._answered[index, start:stop] = before, after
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
        table = np.where(has_come[:, None], self._answered[:, span], self._unanswered[:, span])
        awaited = np.asarray(table[:, :, Column.AWAITED].any(axis=0))
        overdue = max(0, len(awaited) - self._audit_parts)
        count = (
            overdue + int(awaited[overdue:].argmax()) if awaited[overdue:].any() else len(awaited)
        )
        is_new = self._due[self._late] < self.sent
        late = self._late[is_new]
        corrections = self._answered.take(late, axis=1) - self._unanswered.take(late, axis=1)
        for index, (key, account) in enumerate(self.accounts.items()):
            tables = corrections[index], table[index, :count], table[index, count:]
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
