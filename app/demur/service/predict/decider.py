"""Decides the rows of several requests in one scoring pass, and logs them in one commit."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from demur.deciding.batch import Batch
from demur.deciding.decisions import Decisions, ScoredBatch
from demur.deciding.explanations import explain
from demur.deciding.rule_inputs import RuleInputs, pack_rows
from demur.errors import DemurError, InvalidInput, ModelMismatch, TooLarge
from demur.ledger.database import Database
from demur.ledger.decisions import Entry
from demur.ledger.pictures import StoredPicture
from demur.model.model import Model
from demur.model.scores import CRITERIA, Criterion
from demur.service.active import Active, Snapshot
from demur.service.predict.group_commit import Draft, GroupResult, commit_group
from demur.service.predict.pictures import with_sight
from demur.service.predict.requests import Checked, DecisionRequest, Item, locate
from demur.tables.context import Context
from demur.tables.schema import EncodedRow

_BYTES_A_FEATURE = 100


@dataclass(frozen=True)
class _Group:
    """Requests that were scored together.

    scored    the rows of the valid requests, or None if there are none
    features  those rows as they were sent, in JSON
    errors    why each other request is invalid, by its position
    """

    model: Model
    criteria: tuple[Criterion, ...]
    scored: ScoredBatch | None
    features: list[bytes]
    pictures: list[Checked | None]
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

    def decide(self, requests: Sequence[DecisionRequest]) -> GroupResult:
        """An invalid request fails alone. If this raises, none of the requests was answered."""
        explains = any(request.explain for request in requests)
        snapshot, group = self._active.snapshot, None
        while True:
            model, criteria = snapshot.model, CRITERIA if explains else snapshot.rule.criteria
            # Scores outlive a change of rule, so that a large batch is not starved by PUTs.
            if group is None or group.model is not model or group.criteria != criteria:
                group = _score(model, criteria, requests, self._max_ignored_bytes)
            drafts = self._drafts(snapshot, requests, group, explains=explains)
            if group.scored or any(request.idempotency_key for request in requests):
                if result := commit_group(self._database, snapshot.revision, snapshot.step, drafts):
                    self._on_logged(result.entries)
                    return result
            # Nothing is committed, so check for a newer model before refusing the rows.
            elif self._active.refresh().model is model:
                return GroupResult([draft.error or [] for draft in drafts], 0)
            snapshot = self._active.refresh()

    def _drafts(
        self,
        snapshot: Snapshot,
        requests: Sequence[DecisionRequest],
        group: _Group,
        *,
        explains: bool,
    ) -> list[Draft]:
        entries: list[Entry] = []
        explanations: list[dict[str, Any]] = []
        if group.scored:
            decisions = group.scored.decide(snapshot.steered)
            audit = self._random.random(len(decisions)) < snapshot.audit
            decisions = snapshot.stamp(decisions, audit)
            pictures = self._kept(decisions, group.pictures)
            entries = _entries(decisions, RuleInputs.of(snapshot.rule), group.features, pictures)
            if explains:
                explanations = explain(decisions, snapshot.steered)
        drafts, end = [], 0
        for position, request in enumerate(requests):
            error = group.errors.get(position)
            start, end = end, end if error else end + len(request.items)
            wanted = explanations[start:end] if request.explain else None
            drafts.append(Draft(entries[start:end], wanted, error, request.idempotency_key))
        return drafts

    def _kept(
        self, decisions: Decisions, sent: list[Checked | None]
    ) -> Sequence[StoredPicture | None]:
        if self._keep_images == "none" or not any(sent):
            return [None] * len(sent)
        return [
            StoredPicture(each.media_type, each.sight.heat if each.sight else None, each.content)
            if each and (is_held or self._keep_images == "all")
            else None
            for each, is_held in zip(sent, decisions.hold.tolist(), strict=True)
        ]


def _entries(
    decisions: Decisions,
    inputs: RuleInputs,
    features: list[bytes],
    pictures: Sequence[StoredPicture | None],
) -> list[Entry]:
    assert decisions.audit is not None
    columns = (
        decisions.kinds,
        decisions.audit.tolist(),
        decisions.scored.batch.carried["ref"],
        map(orjson.dumps, decisions.documents()),
        features,
        pack_rows(inputs.table(decisions.scored.scores)),
        decisions.scored.batch.context,
        pictures,
    )
    return list(map(Entry._make, zip(*columns, strict=True)))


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
            refs += [item.ref for item in request.items]
    batch = Batch.of(model.schema, rows, contexts, ref=refs)
    scored = ScoredBatch.of(model, batch, criteria) if rows else None
    return _Group(model, criteria, scored, features, pictures, errors)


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
