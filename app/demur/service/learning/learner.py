"""One refit, from the lease to a revision or a refusal. Every method blocks."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Literal

import sqlalchemy as sa

from demur.errors import InvalidInput, PolicyRefused, SolveTimeout
from demur.ledger.control import alarms
from demur.ledger.control.learning import LearningState, read_learning, update_learning
from demur.ledger.control.revisions import Revision, read_active, read_revision
from demur.ledger.engine.database import Database
from demur.ledger.head import Head, lock_head, read_head
from demur.ledger.log.outcomes import last_outcome
from demur.ledger.times import now, stamp
from demur.model.bundle.storage import unpack_bundle
from demur.model.model import Model
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Refusal, Solution
from demur.service.active import Active
from demur.service.carrying import carried_to
from demur.service.learning.due import Progress, adds_classes, measure_progress
from demur.service.revisions.revising import ChangeRequest, SolveResult, revise
from demur.service.runtime.lease import TRAINING, Lease, is_training, update_if_held
from demur.tables.cells import quote_all

ALARM_FAILURES = 3
_FIRST_RETRY, _LAST_RETRY = 2.0, 3600.0  # In seconds.

Train = Callable[[str, bool], bytes | None]
"""`train_successor`, given the model's id and whether classes may be added."""
SolveFor = Callable[[Model, Policy], Solution | Refusal]

logger = logging.getLogger("demur")


@dataclass(frozen=True)
class RefitLease:
    """The right to train `model`'s successor, on the log up to `outcome` and `decision`."""

    token: str
    model: Model
    policy: Policy
    outcome: int
    decision: int


class Learner:
    """Nothing is stored until a refit is over, so one that is killed is simply due again."""

    def __init__(self, database: Database, active: Active, train: Train, solve: SolveFor) -> None:
        self._database, self._active = database, active
        self._train, self._solve = train, solve
        self._policy: tuple[int, Policy] | None = None

    def policy(self, revision: int) -> Policy:
        if (known := self._policy) is None or known[0] != revision:
            with self._database.read() as connection:
                stored = read_revision(connection, revision).policy
            known = self._policy = revision, parse_policy(stored)
        return known[1]

    def standing(self) -> tuple[LearningState, Progress | None]:
        """There is no progress unless the active policy learns."""
        snapshot = self._active.refresh()
        policy = self.policy(snapshot.revision)
        with self._database.read() as connection:
            state = read_learning(connection)
            if not policy.learn:
                return state, None
            return state, measure_progress(connection, snapshot, policy, state)

    def claim(self) -> RefitLease | None:
        """The lease, if a refit is due and no other worker is at it."""
        state, progress = self.standing()
        is_waiting = is_training(state) if state.holder else Lease(_LAST_RETRY).is_held(state.until)
        if progress is None or is_waiting or not (progress.is_due or state.holder):
            return None
        snapshot = self._active.refresh()
        policy = self.policy(snapshot.revision)
        with self._database.write() as connection:
            locked = lock_head(connection)
            present = read_learning(connection)
            if replace(present, trainer_seen=state.trainer_seen) != state:
                return None
            update_learning(connection, **(grant := TRAINING.grant()))
            ends = last_outcome(connection), locked.last_decision
        return RefitLease(grant["holder"], snapshot.model, policy, *ends)

    def release(self, lease: RefitLease) -> None:
        """Leave the refit to whichever worker comes next."""
        update_if_held(self._database, lease.token, holder=None, until=None)

    def refit(self, lease: RefitLease) -> Revision | None:
        """The new model's revision, if it went on the line."""
        bundle = self._train(lease.model.id, adds_classes(lease.model, lease.policy))
        if bundle is None:
            skipped = _finished(lease, "skipped", "There are too few outcomes yet.")
            update_if_held(self._database, lease.token, **skipped)
            return None
        model = unpack_bundle(bundle)

        def solve(active: Revision) -> SolveResult:
            policy = carried_to(self._database, model, parse_policy(active.policy))
            return SolveResult(model.id, policy, self._judge(model, policy), bundle)

        made = None
        with suppress(PolicyRefused):  # It is stored.
            made = revise(self._database, _Succession(lease), solve, keeps_policy=True)
        self.release(lease)  # If the model or the policy was changed meanwhile.
        return made if isinstance(made, Revision) else None

    def fail(self, lease: RefitLease, why: str) -> None:
        """Try again after a pause that grows, and raise an alarm if it keeps failing."""
        with self._database.write() as connection:
            locked, state = lock_head(connection), read_learning(connection)
            if state.holder != lease.token:
                return
            pause = timedelta(seconds=min(_LAST_RETRY, _FIRST_RETRY * 4 ** min(state.failures, 9)))
            latest = {"at": stamp(now()), "result": "failed", "detail": why}
            failures = state.failures + 1
            update_learning(
                connection, holder=None, until=now() + pause, failures=failures, latest=latest
            )
            if failures == ALARM_FAILURES:
                raise_alarm(connection, locked, f"{failures} refits in a row have failed. {why}")

    def _judge(self, model: Model, policy: Policy) -> Solution | Refusal:
        facts = model.card["learning"]
        if not facts["compared"] or facts["after"] > facts["before"]:
            return _refusal("worse_model", _word_worse(facts))
        try:
            output = self._solve(model, policy)
        except (InvalidInput, SolveTimeout) as error:
            return _refusal("infeasible", f"A new model does not suit the policy. {error.detail}")
        if isinstance(output, Solution) and facts["new_classes"]:
            warnings = [word_new_classes(facts["new_classes"]), *output.result.warnings]
            return replace(output, result=output.result.model_copy(update={"warnings": warnings}))
        return output


class _Succession(ChangeRequest[Revision | Head]):
    """It may only replace the model that it came from, and only while the policy learns."""

    def __init__(self, lease: RefitLease) -> None:
        super().__init__("learn", None)
        self._lease = lease

    def check(self, connection: sa.Connection) -> Head | None:
        lease, active = self._lease, read_active(connection)
        is_wanted = active.model == lease.model.id and active.policy.get("learn")
        is_held = read_learning(connection).holder == lease.token
        return None if is_wanted and is_held else read_head(connection)

    def accept(self, connection: sa.Connection, locked: Head, solved: SolveResult) -> Revision:
        revision = self.activate(connection, locked, solved)
        detail = f"The model {solved.model} went on the line, as revision {revision.revision}."
        self._finish(connection, locked, "applied", detail)
        return revision

    def refuse(
        self, connection: sa.Connection, locked: Head, solved: SolveResult, refusal: Refusal
    ) -> None:
        super().refuse(connection, locked, solved, refusal)
        self._finish(connection, locked, "refused", refusal.detail)

    def _finish(
        self,
        connection: sa.Connection,
        locked: Head,
        result: Literal["applied", "refused"],
        detail: str,
    ) -> None:
        update_learning(connection, **_finished(self._lease, result, detail))
        for alarm in alarms.open_alarms(connection):
            if alarm.kind == "learning":
                alarms.acknowledge_alarm(connection, locked, alarm.id, alarms.CLOSED_BY)


def raise_alarm(connection: sa.Connection, locked: Head, why: str) -> None:
    """One is open at a time, and the next refit that finishes closes it."""
    if not any(each.kind == "learning" for each in alarms.open_alarms(connection)):
        model = read_revision(connection, locked.revision).model
        detail = f"The line is not learning, though its limits still hold. {why}"
        alarm = alarms.add_alarm(connection, "learning", "refit", locked.revision, model, detail)
        logger.warning("alarm", extra={"alarm": alarm.id, "kind": alarm.kind, "detail": detail})


def word_new_classes(names: list[str]) -> str:
    return (
        f"The model has learned {quote_all(names)}. Each limit that counted such parts while "
        "they were new goes on counting them."
    )


def _finished(lease: RefitLease, result: str, detail: str) -> dict[str, Any]:
    latest = {"at": stamp(now()), "result": result, "detail": detail}
    ends = {"outcome": lease.outcome, "decision": lease.decision}
    return {"holder": None, "until": None, "failures": 0, "latest": latest, **ends}


def _refusal(code: str, detail: str) -> Refusal:
    return Refusal.model_validate({"code": code, "detail": detail, "conflict": []})


def _word_worse(facts: dict[str, Any]) -> str:
    if not facts["compared"]:
        return "A new model stays off the line, since no recent outcome was left to try it on."
    return (
        f"A new model stays off the line, since it is worse on the newest {facts['compared']:,} "
        f"parts that neither was trained on. Its Brier score is {facts['after']:.3g}, against "
        f"{facts['before']:.3g} for the active one."
    )
