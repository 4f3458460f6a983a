"""Makes the model that a recalibration is to put on the line."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from itertools import compress
from typing import Any, TypeVar

import sqlalchemy as sa

from demur.errors import InvalidInput, NotFound, Overloaded
from demur.ledger.control.revisions import Revision, first_of_lineage, read_revision
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.ledger.log.audits import start_of_service
from demur.ledger.log.new_classes import read_new_classes
from demur.ledger.log.outcomes import last_outcome
from demur.ledger.log.search import Filter, find_ids, narrow
from demur.ledger.times import now
from demur.model.bundle.kept_rows import FIRST_TABLE
from demur.model.bundle.storage import unpack_bundle
from demur.model.model import Model
from demur.model.sources.external import ExternalScores
from demur.rules.policy.policy import Policy
from demur.rules.problem.guarantees import NO_ROWS
from demur.rules.problem.problem import compile_policy
from demur.rules.results.results import Refusal
from demur.service.active import Snapshot, load_model
from demur.service.learning.due import adds_classes
from demur.service.learning.refit import can_train
from demur.service.log.chances import thin_audits
from demur.service.recalibrate.audit_rows import (
    CERTIFY,
    Audits,
    Selection,
    TooFewAudits,
    gather_audits,
    lineage,
    most_audits,
)
from demur.service.recalibrate.options import Options
from demur.service.recalibrate.refit import refit
from demur.service.recalibrate.retrain import retrain
from demur.service.recalibrate.shortfall import before_refit
from demur.service.runtime.processes import ChildFailed, ProcessPool
from demur.settings import Settings

T = TypeVar("T")

MOST_COMPARED = 500
_REFIT_SECONDS, _RETRAIN_SECONDS = 600, 3600


@dataclass(frozen=True)
class Candidate:
    """used       the decisions whose outcomes went into it

    unseen        an even sample of the latest audits that it was not trained on, rising
    last_outcome  the last that it could have seen
    """

    bundle: bytes = field(repr=False)
    used: Sequence[int] = field(repr=False)
    unseen: Sequence[int] = field(repr=False)
    last_outcome: int

    @cached_property
    def model(self) -> Model:
        return unpack_bundle(self.bundle)


def trains(model: Model, options: Options) -> bool:
    """Of another model's scores there is nothing to train but the calibration."""
    return options.retrain and model.scorer.source(ExternalScores) is None


class Candidates:
    def __init__(self, settings: Settings, database: Database, pool: ProcessPool) -> None:
        self._settings, self._database, self._pool = settings, database, pool

    def check(self, model: Model, options: Options) -> None:
        """Raise, before the long wait, whatever is wrong with the request itself."""
        may_add_class = False
        if trains(model, options):
            if FIRST_TABLE not in model.files:
                raise InvalidInput(f"retrain: {NO_ROWS}", field="retrain")
            if not (self._settings.train and can_train(model)):
                lack = "has no PyTorch" if self._settings.train else "has DEMUR_TRAIN=false"
                raise InvalidInput(
                    f"retrain: this replica cannot train, since it {lack}. Ask one that has "
                    'PyTorch (pip install "demur[train]"). Any replica can apply its dry run.',
                    field="retrain",
                )
            with self._database.read() as connection:
                may_add_class = bool(read_new_classes(connection).keys() - set(model.classes))
        if options.policy and not may_add_class:
            compile_policy(options.policy, model.evidence.as_if_recalibrated)

    def make(self, snapshot: Snapshot, options: Options, policy: Policy) -> Candidate:
        """It is slow. Raises PolicyRefused if there are too few audits."""
        with self._database.read() as connection:
            seen = last_outcome(connection)
        make = self._retrain if trains(snapshot.model, options) else self._refit
        try:
            bundle, used, unseen = make(snapshot, options, policy)
        except TooFewAudits as few:
            raise before_refit(few, snapshot.model, policy, snapshot.audit).as_error() from None
        return Candidate(bundle, sorted(set(used)), unseen[-MOST_COMPARED:], seen)

    def _refit(
        self, snapshot: Snapshot, options: Options, policy: Policy
    ) -> tuple[bytes, list[int], list[int]]:
        """Only what the model's own lineage decided is used: earlier rows may have trained it."""
        model, revision = self._base(snapshot)
        with self._database.read() as connection:
            origin = start_of_service(connection, lineage(model), revision)
            audits = gather_audits(connection, model, self._select(connection, origin, options))
        audits = audits.known_to(model, has_tested_limits=_has_tested_limits(policy))
        audits.require_enough()
        bundle = self._in_child(_REFIT_SECONDS, refit, model.id, audits)
        return bundle, [each.decision for each in audits.rows], _certifying(audits)

    def _base(self, snapshot: Snapshot) -> tuple[Model, int]:
        """The model to recalibrate, and a revision of it.

        A learned calibration of scores is wholly replaced. Starting from the model before the
        learning keeps every audit since then clear of it.
        """
        model = snapshot.model
        if model.evidence.is_learned and model.scorer.source(ExternalScores):
            with self._database.read() as connection:
                first = _first_of_lineage(connection, snapshot.revision)
            with suppress(NotFound):  # It was a learned one too, and has been pruned.
                return load_model(self._database, first.model, model), first.revision
        return model, snapshot.revision

    def _retrain(
        self, snapshot: Snapshot, options: Options, policy: Policy
    ) -> tuple[bytes, list[int], list[int]]:
        """It starts from the first table, so only a deployment ends the audits that can certify."""
        model, audits = snapshot.model, None
        with self._database.read() as connection:
            first = _first_of_lineage(connection, snapshot.revision)
            while first.cause == "recalibrate":
                first = _first_of_lineage(connection, first.revision - 1)
            selection = self._select(connection, first.after_decision, options)
            if _has_tested_limits(policy) or not any(map(policy.is_running, policy.constraints)):
                audits = gather_audits(connection, model, selection)
                audits.require_enough()
        task = model.id, audits, adds_classes(model, policy)
        made = self._in_child(_RETRAIN_SECONDS, retrain, *task)
        if isinstance(made, Refusal):
            raise made.as_error()
        if audits:
            return made.bundle, made.used, _certifying(audits)
        with self._database.read() as connection:
            ids = narrow(connection, selection.ids, Filter(since=options.since))
            wanted = Filter(audit=True, answered=True)
            latest = find_ids(connection, ids, most_audits(model), wanted, falling=True)
            _, kept = thin_audits(connection, ids, latest, most_audits(model))
        return made.bundle, made.used, sorted(set(compress(latest, kept)).difference(made.trained))

    def _select(self, connection: sa.Connection, origin: int, options: Options) -> Selection:
        end, overdue = read_head(connection), timedelta(hours=self._settings.audit_hours)
        return Selection(
            range(max(origin, end.last_pruned) + 1, end.last_decision + 1),
            options.since,
            now() - overdue if options.skip_overdue else None,
        )

    def _in_child(self, seconds: float, task: Callable[..., T], *arguments: Any) -> T:
        settings = self._settings
        try:
            return self._pool.run_once(seconds, task, settings.db, settings.db_seconds, *arguments)
        except ChildFailed as error:
            raise Overloaded(
                "The recalibration did not finish, perhaps for want of memory or time, and nothing "
                "changed. Try again, or give a later `since`."
            ) from error


def _first_of_lineage(connection: sa.Connection, revision: int) -> Revision:
    return read_revision(connection, first_of_lineage(connection, revision) or 1)


def _has_tested_limits(policy: Policy) -> bool:
    return any(map(policy.is_tested, policy.constraints))


def _certifying(audits: Audits) -> list[int]:
    return [each.decision for each in audits.of(CERTIFY)]
