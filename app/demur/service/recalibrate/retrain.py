"""Trains a model again on all but the audits that are to certify it, in a child process.

A worker imports this module too, so the training code is imported where it is used.
"""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from demur.arrays import Ints
from demur.ledger.engine.database import Database
from demur.ledger.log.retries import find_namesakes
from demur.model.bundle.array_files import load_fields
from demur.model.bundle.kept_rows import FIRST_TABLE, FirstTable
from demur.model.bundle.storage import pack_bundle
from demur.model.model import Model
from demur.rules.results.results import Refusal
from demur.service.active import load_model
from demur.service.learning.learner import word_new_classes
from demur.service.learning.learning import NICENESS
from demur.service.learning.lessons import Logged, read_lesson
from demur.service.recalibrate.audit_rows import (
    CERTIFY,
    FEWEST_TUNE,
    TUNE,
    Audits,
    encode_audits,
)
from demur.service.recalibrate.screening import screen_audits
from demur.tables.cells import spell
from demur.training.learning.lesson import Lesson

FEWEST_OUTCOMES = 10
_MOST_COMPARED = 300


@dataclass(frozen=True)
class Retrained:
    """The packed model, the decisions whose outcomes it used, and those that it was trained on."""

    bundle: bytes
    used: list[int]
    trained: list[int]


def retrain(
    url: str, db_seconds: float, model_id: str, audits: Audits | None, adds_classes: bool
) -> Retrained | Refusal:
    """With no `audits` it learns as a line does, and can certify nothing."""
    if sys.platform != "win32":
        os.nice(max(0, NICENESS - os.nice(0)))
    with closing(Database(url, db_seconds)) as database:
        return _retrain(database, load_model(database, model_id), audits, adds_classes)


def _retrain(
    database: Database, parent: Model, audits: Audits | None, adds_classes: bool
) -> Retrained | Refusal:
    from demur.training.learning import certifying
    from demur.training.learning.retraining import TooFewOutcomes, learn_model
    from demur.training.recalibration import Sample

    with database.read() as connection:
        lesson = _read_lesson(connection, parent, audits)
    try:
        if len(lesson.truths) < FEWEST_OUTCOMES:
            raise TooFewOutcomes
        successor = learn_model(parent, lesson, adds_classes=adds_classes)
    except TooFewOutcomes:
        detail = f"{len(lesson.truths):,} outcomes are too few to train on. Record more outcomes."
        return Refusal(code="insufficient_data", detail=detail, conflict=[])
    learned, trained = successor.model, set(successor.trained.tolist())
    compared = Sample(*_unseen_by_both(parent, learned, lesson, successor.trained))
    if scores := certifying.if_clearly_worse(parent, learned, compared):
        return _worse(len(compared.x), *scores)

    used = [*lesson.inspected.decisions.tolist(), *lesson.carried]
    card = _card(parent, learned)
    facts = card["recalibration"]
    if audits is None:
        facts |= _span(lesson.inspected.decisions.tolist())
        facts |= certifying.qualities(parent, learned, compared)
        facts["rows"] = {"adapt": 0, "tune": 0, "certify": 0}
        model = certifying.with_card(learned, card | {"warnings": facts["warnings"]})
        return Retrained(pack_bundle(model), used, sorted(trained))

    audits = audits.known_to(learned, has_tested_limits=True)
    first = load_fields(FirstTable, parent.files[FIRST_TABLE])
    numbers = [each.decision for each in audits.rows]
    is_other = ~np.isin(lesson.inspected.decisions, numbers)
    fitted = np.concatenate([first.x, lesson.inspected.x[is_other]])
    with database.read() as connection:
        audits = screen_audits(connection, learned, audits, fitted)
        tunes = [each for each in audits.of(TUNE) if each.decision not in trained]
        tune = Sample(*encode_audits(connection, learned, tunes))
        certify = Sample(*encode_audits(connection, learned, audits.of(CERTIFY)))
    facts["warnings"] += audits.warnings
    facts |= _span(numbers) | certifying.qualities(parent, learned, certify)
    facts["rows"] = {
        "adapt": len(audits.rows) - len(tune.x) - len(certify.x),
        "tune": len(tune.x),
        "certify": len(certify.x),
    }
    card["warnings"] = facts["warnings"]
    model = certifying.with_audits(
        learned, tune if len(tunes) >= FEWEST_TUNE else None, certify, card
    )
    return Retrained(pack_bundle(model), used + numbers, sorted(trained))


def _read_lesson(connection: sa.Connection, parent: Model, audits: Audits | None) -> Lesson:
    """The tune audits are held out, since they are drawn just as the certify audits are."""
    if audits is None:
        return read_lesson(connection, parent)
    lesson = read_lesson(connection, parent, _reserving(connection, parent, audits))
    parts = lesson.inspected
    is_audit = np.isin(parts.decisions, [each.decision for each in audits.rows])
    tunes = np.isin(parts.decisions, [each.decision for each in audits.of(TUNE)])
    held_out = np.where(is_audit, tunes, parts.held_out)
    return replace(lesson, inspected=replace(parts, held_out=held_out))


def _reserving(connection: sa.Connection, model: Model, audits: Audits) -> Callable[[Logged], bool]:
    """The certify audits, their parts' other decisions, and every other part of their lots."""
    units, group = {each.unit for each in audits.of(CERTIFY)}, model.card.get("group")
    parts = find_namesakes(connection, [each.decision for each in audits.of(CERTIFY)])

    def is_reserved(row: Logged) -> bool:
        lot = row.features.get(group) if group else row.id
        return row.id in parts or (lot is not None and (spell(lot) if group else lot) in units)

    return is_reserved


def _unseen_by_both(
    parent: Model, learned: Model, lesson: Lesson, trained: Ints
) -> tuple[Any, Ints]:
    """The newest rows of the lesson, which has no certify audit, that trained neither model."""
    parts, index = lesson.inspected, {name: label for label, name in enumerate(learned.classes)}
    seen = max(
        parent.card.get(name, {}).get("last_decision", 0) for name in ("learning", "recalibration")
    )
    labels = np.array([index.get(truth, -1) for truth in lesson.truths], np.int64)
    is_unseen = (parts.decisions > seen) & ~np.isin(parts.decisions, trained)
    rows = np.flatnonzero(is_unseen & parts.held_out & (labels >= 0))[:_MOST_COMPARED]
    return parts.x[rows], labels[rows]


def _card(parent: Model, learned: Model) -> dict[str, Any]:
    new = learned.card["learning"]["new_classes"]
    warnings = [word_new_classes(new)] if new else []
    facts = {"ancestors": [parent.id], "retrained": True, "warnings": warnings}
    had_folds = {"had_folds": True} if parent.evidence.folds else {}
    return {**learned.card, **had_folds, "recalibration": facts}


def _span(numbers: Sequence[int]) -> dict[str, int]:
    return {"first_decision": min(numbers), "last_decision": max(numbers)}


def _worse(rows: int, before: float, after: float) -> Refusal:
    detail = (
        f"The retrained model is clearly worse on the newest {rows:,} parts that neither was "
        f"trained on. Its Brier score is {after:.3g}, against {before:.3g} for the active one. "
        "Check the recent outcomes for mistakes, or recalibrate without `retrain`."
    )
    return Refusal(code="worse_model", detail=detail, conflict=[])
