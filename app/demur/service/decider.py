"""Decides the rows of several requests in one scoring pass, and logs them in one commit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson

from demur.errors import DemurError, InvalidInput, ModelMismatch
from demur.ledger.database import Database
from demur.ledger.decisions import Entry, log_decisions
from demur.model.model import Model
from demur.model.scores import CRITERIA, Criterion, Scores
from demur.service.active import Active, Snapshot
from demur.service.orders import Item, Order, locate
from demur.service.wording import word_decisions, word_explanations

Reply = list[bytes] | Exception
"""An order's decisions as JSON, or why it has none."""


@dataclass(frozen=True)
class Round:
    """A reply for each order, and the last id logged, 0 if there was none."""

    replies: list[Reply]
    last_id: int


@dataclass(frozen=True)
class _Row:
    ref: str | None
    values: list[float]
    warnings: list[str]
    features: bytes


@dataclass
class _Scored:
    """Orders under one model: the rows of those that suit it, and the faults of the others."""

    model: Model
    criteria: tuple[Criterion, ...]
    rows: list[_Row] = field(default_factory=list)
    faults: dict[int, DemurError] = field(default_factory=dict)
    scores: Scores | None = None


class Decider:
    """Answers only with what is committed, and only under the revision active at that commit."""

    def __init__(self, database: Database, active: Active) -> None:
        self._database = database
        self._active = active
        self._random = np.random.default_rng()  # Unseeded: nobody may foresee the audits.

    def decide(self, orders: Sequence[Order]) -> Round:
        """One order's fault leaves the others alone. An exception means that none was answered."""
        explain = any(order.explain for order in orders)
        snapshot, scored = self._active.snapshot, None
        while True:
            model, criterion = snapshot.model, snapshot.rule.criterion
            criteria = CRITERIA if explain else (criterion,) if criterion else ()
            # Scores outlive a change of rule, so that a large batch is not starved by PUTs.
            if scored is None or scored.model is not model or scored.criteria != criteria:
                scored = _score(model, criteria, orders)
            if scored.scores is None:
                # No commit will vouch for the snapshot, and a fault may be due to its age.
                if self._active.refresh().model is model:
                    return Round(_share_out(orders, scored.faults, [], []), 0)
            else:
                extras = (
                    word_explanations(model.classes, snapshot.rule, scored.scores)
                    if explain
                    else []
                )
                entries = self._entries(snapshot, scored.rows, scored.scores)
                logged = log_decisions(self._database, snapshot.revision, entries)
                if logged is not None:
                    replies = _share_out(orders, scored.faults, logged.documents, extras)
                    return Round(replies, logged.last_id)
            snapshot = self._active.refresh()

    def _entries(self, snapshot: Snapshot, rows: list[_Row], scores: Scores) -> list[Entry]:
        decisions = word_decisions(snapshot.model.classes, snapshot.rule, scores)
        audits = (self._random.random(len(rows)) < snapshot.audit).tolist()
        entries = []
        for row, decision, audit in zip(rows, decisions, audits, strict=True):
            answer = {
                "ref": row.ref,
                "revision": snapshot.revision,
                "model": snapshot.model.id,
                "hold": audit or decision["decision"] != "label",
                "audit": audit,
                "warnings": row.warnings,
                **decision,
            }
            entries.append(
                Entry(decision["decision"], audit, row.ref, orjson.dumps(answer), row.features)
            )
        return entries


def _score(model: Model, criteria: tuple[Criterion, ...], orders: Sequence[Order]) -> _Scored:
    scored = _Scored(model, criteria)
    for position, order in enumerate(orders):
        rows: list[_Row] = []
        try:
            for item in order.items:
                rows.append(_encode(model, item))
        except DemurError as error:
            scored.faults[position] = locate(error, order.form, len(rows))
        else:
            scored.rows += rows
    if scored.rows:
        scored.scores = model.score(np.array([row.values for row in scored.rows]), criteria)
    return scored


def _encode(model: Model, item: Item) -> _Row:
    if item.model is not None and item.model != model.id:
        raise ModelMismatch(
            f"The request is for the model {item.model[:64]!r}, but {model.id} is active.",
            field="model",
            model=model.id,
        )
    named = item.features
    if isinstance(named, list):  # Logged by name, so that the log can be read without the model.
        named = dict(zip(model.schema.names, named, strict=False))  # `encode` checks the length.
    try:
        features = orjson.dumps(named)
    except orjson.JSONEncodeError:  # It came from JSON, so only its depth can be at fault.
        raise InvalidInput(
            "`features` is nested too deeply. A value is a number, text or null.", field="features"
        ) from None
    return _Row(item.ref, *model.schema.encode(item.features), features)


def _share_out(
    orders: Sequence[Order],
    faults: dict[int, DemurError],
    logged: list[bytes],
    explanations: list[dict[str, Any]],
) -> list[Reply]:
    replies: list[Reply] = []
    start = 0
    for position, order in enumerate(orders):
        if position in faults:
            replies.append(faults[position])
            continue
        end = start + len(order.items)
        documents = logged[start:end]
        if order.explain:
            pairs = zip(documents, explanations[start:end], strict=True)
            documents = [orjson.dumps(orjson.loads(document) | more) for document, more in pairs]
        replies.append(documents)
        start = end
    return replies
