"""Builds a candidate from the log, as a task for a child process.

A process of its own keeps the training libraries out of a worker's memory, and off its interpreter
lock. A worker imports this module too, so the training code is imported where it is used.
"""

import os
import sys
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
import sqlalchemy as sa

from demur.errors import NotFound
from demur.ledger.control.revisions import (
    Revision,
    first_of_lineage,
    read_revision,
    start_of_service,
)
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.ledger.log.outcomes import last_outcome
from demur.ledger.log.reading import read_decisions
from demur.ledger.log.search import Filter, narrow
from demur.ledger.times import now
from demur.model.bundle.kept_rows import FIRST_TABLE, FirstTable
from demur.model.bundle.storage import pack_bundle, unpack_bundle
from demur.model.files import load_fields
from demur.model.model import Model
from demur.model.sources.external import ExternalScores
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Refusal
from demur.service.active import load_model
from demur.service.models.audits import (
    ADAPT,
    CERTIFY,
    FEWEST_TUNE,
    TUNE,
    UsableAudits,
    encode_audits,
    even_audits,
    gather_audits,
    screen_audits,
)
from demur.service.models.line_data import read_line_data
from demur.service.models.recalibration import RecalibrationRequest
from demur.settings import Settings
from demur.training.learning.line_data import LineData, TooFewOutcomes

if TYPE_CHECKING:
    from demur.training.learning.retraining import Successor

NICENESS = 10
FEWEST_OUTCOMES, MOST_COMPARED = 10, 500


@dataclass(frozen=True)
class Built:
    """A recalibrated model, packed.

    used          the decisions whose outcomes went into it
    unseen        an even sample of the latest audits that it was not trained on, rising
    last_outcome  the last that it could have seen
    """

    bundle: bytes = field(repr=False)
    used: list[int] = field(repr=False)
    unseen: list[int] = field(repr=False)
    last_outcome: int

    @cached_property
    def model(self) -> Model:
        return unpack_bundle(self.bundle)


def can_train(model: Model) -> bool:
    """Whether this installation has the libraries. Another model's scores need no PyTorch."""
    return FIRST_TABLE not in model.files or find_spec("torch") is not None


def trains(model: Model, asked: RecalibrationRequest) -> bool:
    """Of another model's scores there is nothing to train but the calibration."""
    return asked.retrain and model.scorer.source(ExternalScores) is None


def adds_classes(model: Model, policy: Policy) -> bool:
    """Another model's scores have no column for a new class, nor a policy that lists them all."""
    matrices = [policy.costs.matrix, *(each.matrix for each in policy.constraints)]
    return FIRST_TABLE in model.files and not (policy.options or policy.priors or any(matrices))


def refit(settings: Settings, model_id: str, policy: Policy) -> bytes | None:
    """A learned successor's packed bundle, or None if there are too few outcomes."""
    with closing(Database(settings.db, settings.db_seconds)) as database:
        parent = load_model(database, model_id)
        with database.read() as connection:
            data = read_line_data(connection, parent)
    from demur.training.learning.retraining import learn_model

    with suppress(TooFewOutcomes):
        return pack_bundle(learn_model(parent, data, adds_classes(parent, policy)).model)
    return None


def recalibrate(
    settings: Settings, revision: int, asked: RecalibrationRequest, policy: Policy
) -> Built:
    """From that revision's model, for this policy. It may raise TooFewAudits."""
    with closing(Database(settings.db, settings.db_seconds)) as database:
        with database.read() as connection:
            seen, active = last_outcome(connection), read_revision(connection, revision)
            first = _first_of_lineage(connection, revision)
        parent = load_model(database, active.model)
        if parent.evidence.is_learned and parent.scorer.source(ExternalScores):
            # A learned calibration of scores is wholly replaced. Starting from the model before
            # the learning keeps every audit since then clear of it.
            with suppress(NotFound):  # It was a learned one too, and has been pruned.
                parent, revision = load_model(database, first.model), first.revision
        overdue = now() - timedelta(hours=settings.audit_hours) if asked.skip_overdue else None
        with database.read() as connection:
            if trains(parent, asked):
                # It starts from the first table, so only a deployment ends the usable audits.
                while first.cause == "recalibrate":
                    first = _first_of_lineage(connection, first.revision - 1)
                origin = first.after_decision
            else:  # Earlier rows may have trained it.
                origin = start_of_service(connection, _lineage(parent), revision)
            end = read_head(connection)
            ids = range(max(origin, end.last_pruned) + 1, end.last_decision + 1)
            ids = narrow(connection, ids, Filter(since=asked.since))
            audits = None
            if not (trains(parent, asked) and _only_runs(policy)):
                audits = gather_audits(connection, parent, ids, overdue)
        if audits is None:
            model, used, unseen = _retrain_uncertified(database, parent, ids, policy)
        else:
            build = _retrain if trains(parent, asked) else _recalibrate
            model, used, unseen = build(database, parent, audits, policy)
    return Built(pack_bundle(model), sorted(set(used)), unseen[-MOST_COMPARED:], seen)


def _recalibrate(
    database: Database, parent: Model, audits: UsableAudits, policy: Policy
) -> tuple[Model, list[int], list[int]]:
    audits = audits.known_to(
        parent, has_tested_limits=any(map(policy.is_tested, policy.constraints))
    )
    audits.require_enough()
    from demur.training.recalibration import LabelledRows, recalibrate_model

    with database.read() as connection:
        screened = screen_audits(connection, parent, audits)
        adapt, tune, certify = (
            LabelledRows(*encode_audits(connection, parent, screened.of(split)))
            for split in (ADAPT, TUNE, CERTIFY)
        )
    facts = {"ancestors": _lineage(parent), **_span(screened.ids()), "warnings": screened.warnings}
    model = recalibrate_model(parent, adapt, tune, certify, facts)
    return model, audits.ids(), audits.ids(CERTIFY)


def _retrain(
    database: Database, parent: Model, audits: UsableAudits, policy: Policy
) -> tuple[Model, list[int], list[int]]:
    """On all but the audits that are to certify it."""
    audits.require_enough()
    with database.read() as connection:
        data = read_line_data(connection, parent, audits)
    successor = _train(parent, data, policy)
    from demur.training.learning.certifying import certify_retrained
    from demur.training.recalibration import LabelledRows

    learned, trained = successor.model, set(successor.trained.tolist())
    known = audits.known_to(learned, has_tested_limits=True)
    first = load_fields(FirstTable, parent.files[FIRST_TABLE])
    fitted = np.concatenate([first.x, data.inspected.x[~np.isin(data.inspected.id, known.ids())]])
    with database.read() as connection:
        screened = screen_audits(connection, learned, known, fitted)
        tunes = [each for each in screened.of(TUNE) if each.decision not in trained]
        tune, certify = (
            LabelledRows(*encode_audits(connection, learned, rows))
            for rows in (tunes, screened.of(CERTIFY))
        )
    adapt = len(screened.rows) - len(tunes) - len(certify.x)
    rows = {"adapt": adapt, "tune": len(tunes), "certify": len(certify.x)}
    facts = {**_span(known.ids()), "rows": rows, "warnings": screened.warnings}
    model = certify_retrained(
        parent, successor, facts, tune if len(tunes) >= FEWEST_TUNE else None, certify
    )
    return model, data.ids + known.ids(), audits.ids(CERTIFY)


def _retrain_uncertified(
    database: Database, parent: Model, ids: range, policy: Policy
) -> tuple[Model, list[int], list[int]]:
    """Running limits need no certificate, so it learns from every outcome, as a line does."""
    with database.read() as connection:
        data = read_line_data(connection, parent)
        audits = read_decisions(connection, even_audits(connection, parent, ids)[0], "truth")
    successor = _train(parent, data, policy)
    from demur.training.learning.certifying import certify_retrained

    rows = {"adapt": 0, "tune": 0, "certify": 0}
    facts = {**_span(data.inspected.id.tolist()), "rows": rows, "warnings": []}
    unseen = np.setdiff1d(audits.id[audits.outcome > 0], successor.trained)
    return certify_retrained(parent, successor, facts), data.ids, unseen.tolist()


def _train(parent: Model, data: LineData, policy: Policy) -> "Successor":
    if sys.platform != "win32":
        os.nice(max(0, NICENESS - os.nice(0)))
    from demur.training.learning.retraining import learn_model

    # The parent may have been trained on audits that are now held out.
    seen = [parent.card[name] for name in ("learning", "recalibration") if name in parent.card]
    data = replace(data, last_seen=max((each["last_decision"] for each in seen), default=0))
    with suppress(TooFewOutcomes):
        if len(data.truths) >= FEWEST_OUTCOMES:
            return learn_model(parent, data, adds_classes(parent, policy))
    detail = f"{len(data.truths):,} outcomes are too few to train on. Record more outcomes."
    raise Refusal(code="insufficient_data", detail=detail, conflict=[]).as_error()


def _lineage(model: Model) -> list[str]:
    """The model and those that it was recalibrated from. None of their decisions trained it."""
    facts = model.card.get("recalibration", {})
    return [model.id] if facts.get("retrained") else [*facts.get("ancestors", []), model.id]


def _first_of_lineage(connection: sa.Connection, revision: int) -> Revision:
    return read_revision(connection, first_of_lineage(connection, revision) or 1)


def _only_runs(policy: Policy) -> bool:
    """Whether it has running limits, and none that is tested."""
    limits = policy.constraints
    return any(map(policy.is_running, limits)) and not any(map(policy.is_tested, limits))


def _span(numbers: list[int]) -> dict[str, int]:
    return {"first_decision": min(numbers), "last_decision": max(numbers)}
