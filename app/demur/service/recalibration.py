"""Makes a new version of the active model from its audits, and a revision that serves it."""

import pickle
import subprocess
from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from demur.errors import DemurError, ModelMismatch, Overloaded
from demur.ledger.audits import start_of_service
from demur.ledger.bundles import add_bundle
from demur.ledger.database import Database
from demur.ledger.head import lock_head, read_head
from demur.ledger.receipts import Claim, recall_id, remember_id
from demur.ledger.revisions import Revision, read_revision
from demur.ledger.times import now
from demur.model.bundle import unpack_bundle
from demur.model.model import Model
from demur.rules.policy import Policy
from demur.rules.problem import compile_policy
from demur.rules.results import Solution
from demur.service.active import Active, load_model
from demur.service.children import start_child
from demur.service.documents import parse_policy
from demur.service.policies import Policies, Verdict, expect_revision, log_change
from demur.service.recalibration_rows import Selection, lineage, refuse_if_scarce
from demur.settings import Settings

_MOST_SECONDS = 600


@dataclass(frozen=True)
class Wish:
    """`policy` replaces the active one. `expected` are the revisions that may be replaced."""

    since: datetime | None = None
    policy: Policy | None = None
    note: str | None = None
    skip_overdue: bool = False
    dry_run: bool = False
    expected: Container[int] | None = None


class Recalibrator:
    def __init__(
        self, settings: Settings, database: Database, active: Active, policies: Policies
    ) -> None:
        self._settings = settings
        self._database = database
        self._active = active
        self._policies = policies

    def run(
        self, wish: Wish, author: str | None, claim: Claim | None = None
    ) -> tuple[Model, Revision | Verdict]:
        """The new model with its revision, or after a dry run its verdict. It blocks for long."""
        snapshot = self._active.refresh()
        with self._database.read() as connection:
            first = _first_revision(connection, claim)
        if first:
            return self._with_model(first)
        expect_revision(wish.expected, snapshot.revision)
        old = snapshot.model
        if wish.policy:
            compile_policy(wish.policy, old.evidence)  # A slip in it is found before the long wait.
        content = self._refit(old, snapshot.revision, wish)
        model = unpack_bundle(content)
        while True:
            with self._database.read() as connection:
                active = read_revision(connection, read_head(connection).revision)
            verdict = self._policies.solve(_policy_for(wish, active), on=model)
            if wish.dry_run:
                return model, verdict
            with self._database.write() as connection:
                locked = lock_head(connection)
                if first := _first_revision(connection, claim):
                    break
                expect_revision(wish.expected, locked.revision)
                latest = read_revision(connection, locked.revision)
                _require_model(old, latest)
                if wish.policy is None and latest.policy != active.policy:
                    continue  # Limits that were put meanwhile are the ones to carry over.
                if isinstance(verdict.answer, Solution):
                    add_bundle(connection, model.id, content)
                stored = verdict.record(connection, locked, "recalibrate", author)
                if isinstance(stored, Revision):
                    remember_id(connection, claim, stored.revision)
            log_change(stored, author)
            verdict.solution()  # Raises the refusal, now that it is committed.
            assert isinstance(stored, Revision)
            return model, stored
        return self._with_model(first)

    def _with_model(self, revision: Revision) -> tuple[Model, Revision]:
        return load_model(self._database, revision.model, self._active.snapshot.model), revision

    def _refit(self, model: Model, revision: int, wish: Wish) -> bytes:
        """Only what the model's own lineage decided is used: earlier rows may have trained it."""
        settings = self._settings
        with self._database.read() as connection:
            end = read_head(connection)
            _require_model(model, read_revision(connection, end.revision))
            origin = start_of_service(connection, lineage(model), revision) or 0
        selection = Selection(
            range(max(origin, end.last_pruned) + 1, end.last_decision + 1),
            wish.since,
            now() - timedelta(hours=settings.audit_hours) if wish.skip_overdue else None,
        )
        with self._database.read() as connection:
            refuse_if_scarce(connection, model, selection)
        task = pickle.dumps((settings.db, settings.db_seconds, model.id, selection))
        with start_child("demur.service.recalibration_child") as child:
            try:
                output, _ = child.communicate(task, _MOST_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()
        if child.returncode:
            raise Overloaded(
                "The recalibration did not finish, perhaps for want of memory or time, and nothing "
                "changed. Try again, or give a later `since`."
            )
        outcome: bytes | DemurError = pickle.loads(output)
        if isinstance(outcome, DemurError):
            raise outcome
        return outcome


def _first_revision(connection: sa.Connection, claim: Claim | None) -> Revision | None:
    number = recall_id(connection, claim)
    return read_revision(connection, number) if number else None


def _policy_for(wish: Wish, active: Revision) -> Policy:
    # The active note says why those limits were set, and not why this model came.
    policy = wish.policy or parse_policy(active.policy | {"note": None})
    return policy if wish.note is None else policy.model_copy(update={"note": wish.note})


def _require_model(model: Model, active: Revision) -> None:
    if active.model != model.id:
        raise ModelMismatch(
            f"The model {active.model} replaced {model.id} while that was being recalibrated, and "
            "it stays. Ask again to recalibrate it.",
            model=active.model,
        )
