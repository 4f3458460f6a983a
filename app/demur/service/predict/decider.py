"""Decides the rows of several requests in one scoring pass, and logs them in one commit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson

from demur.deciding.wording import word_decisions, word_explanations
from demur.errors import DemurError, InvalidInput, ModelMismatch
from demur.ledger.database import Database
from demur.ledger.decisions import Entry
from demur.model.model import Model
from demur.model.scores import CRITERIA, Criterion, Scores
from demur.service.active import Active, Snapshot
from demur.service.predict.group_commit import Draft, GroupResult, commit_group
from demur.service.predict.requests import DecisionRequest, Item, locate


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

    def __init__(
        self,
        database: Database,
        active: Active,
        on_logged: Callable[[Sequence[Entry]], None] = lambda _entries: None,
    ) -> None:
        self._on_logged = on_logged
        self._database = database
        self._active = active
        self._random = np.random.default_rng()  # Unseeded: nobody may foresee the audits.

    def decide(self, requests: Sequence[DecisionRequest]) -> GroupResult:
        """One order's fault leaves the others alone. An exception means that none was answered."""
        explain = any(request.explain for request in requests)
        snapshot, scored = self._active.snapshot, None
        while True:
            model, criteria = snapshot.model, CRITERIA if explain else snapshot.rule.criteria
            # Scores outlive a change of rule, so that a large batch is not starved by PUTs.
            if scored is None or scored.model is not model or scored.criteria != criteria:
                scored = _score(model, criteria, requests)
            drafts = self._drafts(snapshot, requests, scored, explain=explain)
            if scored.rows or any(request.idempotency_key for request in requests):
                if done := commit_group(self._database, snapshot.revision, drafts):
                    self._on_logged(done.entries)
                    return done
            # No commit will vouch for the snapshot, and a fault may be due to its age.
            elif self._active.refresh().model is model:
                return GroupResult([draft.fault or [] for draft in drafts], 0)
            snapshot = self._active.refresh()

    def _drafts(
        self,
        snapshot: Snapshot,
        requests: Sequence[DecisionRequest],
        scored: _Scored,
        *,
        explain: bool,
    ) -> list[Draft]:
        entries: list[Entry] = []
        extras: list[dict[str, Any]] = []
        if scored.scores is not None:
            entries = self._entries(snapshot, scored.rows, scored.scores)
            if explain:
                extras = word_explanations(snapshot.model.classes, snapshot.rule, scored.scores)
        drafts, end = [], 0
        for position, request in enumerate(requests):
            fault = scored.faults.get(position)
            start, end = end, end if fault else end + len(request.items)
            explanations = extras[start:end] if request.explain else None
            drafts.append(Draft(entries[start:end], explanations, fault, request.idempotency_key))
        return drafts

    def _entries(self, snapshot: Snapshot, rows: list[_Row], scores: Scores) -> list[Entry]:
        decisions = word_decisions(snapshot.model.classes, snapshot.rule, scores)
        audits = (self._random.random(len(rows)) < snapshot.audit).tolist()
        entries = []
        for row, decision, audit in zip(rows, decisions, audits, strict=True):
            answer = {
                "ref": row.ref,
                "revision": snapshot.revision,
                "model": snapshot.model.id,
                **decision,
                "hold": decision["hold"] or audit,
                "audit": audit,
                "warnings": row.warnings,
            }
            entries.append(
                Entry(decision["decision"], audit, row.ref, orjson.dumps(answer), row.features)
            )
        return entries


def _score(
    model: Model, criteria: tuple[Criterion, ...], requests: Sequence[DecisionRequest]
) -> _Scored:
    scored = _Scored(model, criteria)
    for position, request in enumerate(requests):
        rows: list[_Row] = []
        try:
            for item in request.items:
                rows.append(_encode(model, item))
        except DemurError as error:
            scored.faults[position] = locate(error, request.form, len(rows))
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
