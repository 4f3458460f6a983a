"""Decides the rows of several requests in one scoring pass, and logs them in one commit."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from demur.deciding.batch import Batch
from demur.deciding.decisions import ScoredBatch
from demur.deciding.explanations import explain
from demur.deciding.rule_inputs import RuleInputs, pack_rows
from demur.deciding.stuck import GaugeWatch
from demur.errors import DemurError, InvalidInput, ModelMismatch, TooLarge
from demur.ledger.engine.database import Database
from demur.ledger.log.decisions import Entry
from demur.ledger.log.kinds import HELD_LABEL
from demur.ledger.log.pictures import StoredPicture
from demur.model.model import Model
from demur.model.scoring.scores import CRITERIA, Criterion
from demur.service.active import Active, Snapshot
from demur.service.predict.group_commit import Draft, GroupResult, commit_group
from demur.service.predict.holding import Holding, watch_from_log
from demur.service.predict.pictures import with_sight
from demur.service.predict.requests import Checked, DecisionRequest, Item, locate
from demur.tables.schema.context import Context
from demur.tables.schema.features import EncodedRow

_BYTES_A_FEATURE = 100


@dataclass(frozen=True)
class _Group:
    """Requests that were scored together.

    scored    the rows of the valid requests, or None if there are none
    features  those rows as they were sent, in JSON
    reworked  the places of those that were sent as reworked
    errors    why each other request is invalid, by its position
    """

    model: Model
    criteria: tuple[Criterion, ...]
    scored: ScoredBatch | None
    features: list[bytes]
    pictures: list[Checked | None]
    reworked: list[int]
    errors: dict[int, DemurError]


class Decider:
    """A decision is returned only once it is committed, under the revision active at that time."""

    def __init__(
        self,
        database: Database,
        active: Active,
        on_logged: Callable[[Sequence[Entry]], None] = lambda _entries: None,
        *,
        keep_images: str = "held",
        max_ignored_bytes: int = sys.maxsize,
        audit_seed: int | None = None,
    ) -> None:
        self._max_ignored_bytes = max_ignored_bytes
        self._keep_images = keep_images
        self._on_logged = on_logged
        self._database = database
        self._active = active
        # Only a backtest gives a seed. On a line, nobody may foresee the audits.
        self._random = np.random.default_rng(audit_seed)
        self._watch: GaugeWatch | None = None

    def decide(self, requests: Sequence[DecisionRequest]) -> GroupResult:
        """An invalid request fails alone. If this raises, none of the requests was answered."""
        explains = any(request.explain for request in requests)
        snapshot, group = self._active.snapshot, None
        while True:
            model, criteria = snapshot.model, CRITERIA if explains else snapshot.rule.criteria
            # Scores outlive a change of rule, so that a large batch is not starved by PUTs.
            if group is None or group.model is not model or group.criteria != criteria:
                group = _score(model, criteria, requests, self._max_ignored_bytes)
            if group.scored or any(request.idempotency_key for request in requests):
                if result := self._commit(snapshot, requests, group, explains=explains):
                    self._on_logged(result.entries)
                    return result
            # Nothing is committed, so check for a newer model before refusing the rows.
            elif self._active.refresh().model is model:
                return GroupResult([group.errors.get(at, []) for at in range(len(requests))], 0)
            snapshot = self._active.refresh()

    def _commit(
        self,
        snapshot: Snapshot,
        requests: Sequence[DecisionRequest],
        group: _Group,
        *,
        explains: bool,
    ) -> GroupResult | None:
        holding = Holding(snapshot, self._watch_of(snapshot.model), self._keep_images)
        entries: list[Entry] = []
        explanations: list[dict[str, Any]] = []
        if group.scored:
            decisions = group.scored.decide(snapshot.steered)
            audit = self._random.random(len(decisions)) < snapshot.audit
            decisions = snapshot.stamp(decisions, audit)
            documents = decisions.documents()
            for row in group.reworked:
                documents[row]["reworked"] = True
            holding.hold(group.scored.batch.x, group.scored.scores, documents)
            entries = _entries(documents, RuleInputs.of(snapshot.rule), group)
            if explains:
                explanations = explain(decisions, snapshot.steered)
        drafts, end = [], 0
        for position, request in enumerate(requests):
            error = group.errors.get(position)
            start, end = end, end if error else end + len(request.items)
            wanted = explanations[start:end] if request.explain else None
            drafts.append(Draft(request, range(start, end), entries[start:end], wanted, error))
        revision, step = snapshot.revision, snapshot.step
        if result := commit_group(self._database, revision, step, drafts, holding.review):
            holding.committed()
        return result

    def _watch_of(self, model: Model) -> GaugeWatch:
        watch = self._watch
        if watch is None or watch.model is not model:
            with self._database.read() as connection:
                watch = self._watch = watch_from_log(connection, model)
        return watch


def _entries(documents: list[dict[str, Any]], inputs: RuleInputs, group: _Group) -> list[Entry]:
    assert group.scored
    scores = pack_rows(inputs.table(group.scored.scores))
    return [
        Entry(
            HELD_LABEL if each["label"] is not None and each["reason"] else each["decision"],
            each["audit"],
            each["ref"] and each["ref"].strip(),  # A scanner's suffix makes no other part.
            orjson.dumps(each),
            features,
            packed,
            each["context"],
            sent and StoredPicture(sent.media_type, sent.sight and sent.sight.heat, sent.content),
        )
        for each, features, packed, sent in zip(
            documents, group.features, scores, group.pictures, strict=True
        )
    ]


def _score(
    model: Model,
    criteria: tuple[Criterion, ...],
    requests: Sequence[DecisionRequest],
    most_bytes: int,
) -> _Group:
    rows: list[EncodedRow] = []
    features: list[bytes] = []
    refs: list[str | None] = []
    contexts: list[Context | None] = []
    pictures: list[Checked | None] = []
    reworked: list[int] = []
    errors = {}
    for position, request in enumerate(requests):
        try:
            for item in request.items:
                if model.vision:
                    item = with_sight(model, item)
                if model.schema.segments:
                    item = _with_segments(model, item)
                features.append(_as_sent(model, item))
                if len(features[-1]) > most_bytes:
                    _limit_ignored(model, len(features[-1]), most_bytes)
                rows.append(model.schema.encode(item.features))
                contexts.append(item.context)
                pictures.append(item.picture)
        except DemurError as error:
            errors[position] = locate(
                error, request.form, len(rows) - len(refs), request.row_numbers
            )
            for column in (rows, features, contexts, pictures):
                del column[len(refs) :]
        else:
            reworked += [at for at, item in enumerate(request.items, len(refs)) if item.reworked]
            refs += [item.ref for item in request.items]
    batch = Batch.of(model.schema, rows, contexts, ref=refs)
    scored = ScoredBatch.of(model, batch, criteria) if rows else None
    return _Group(model, criteria, scored, features, pictures, reworked, errors)


def _limit_ignored(model: Model, size: int, most: int) -> None:
    """A row is logged whole. Each of the model's own features has room beside the limit."""
    if size > most + sum(len(name.encode()) + _BYTES_A_FEATURE for name in model.schema.names):
        raise TooLarge(
            f"`features` takes {size:,} bytes, and the limit for ignored values and long texts is "
            f"{most:,} a row (DEMUR_MAX_IGNORED_BYTES). Send an id of such data in its place.",
            field="features",
            limit=most,
        )


def _with_segments(model: Model, item: Item) -> Item:
    features, context = model.schema.with_segments(item.features, item.context)
    return item._replace(features=features, context=context)


def _as_sent(model: Model, item: Item) -> bytes:
    """The item's features in JSON and by name, so that the log can be read without the model."""
    if item.model is not None and item.model != model.id:
        raise ModelMismatch(
            f"The request is for the model {item.model[:64]!r}, but {model.id} is active.",
            field="model",
            model=model.id,
        )
    named = item.features
    if isinstance(named, list):
        named = dict(zip(model.schema.names, named, strict=False))  # `encode` checks the length.
    try:
        return orjson.dumps(named)
    except orjson.JSONEncodeError:  # It came from JSON, so only its depth can be at fault.
        raise InvalidInput(
            "`features` is nested too deeply. A value is a number, text or null.", field="features"
        ) from None
