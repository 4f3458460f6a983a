"""Decides the rows of several requests in one scoring pass, and logs them in one commit."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.deciding.decisions import Decisions, ScoredBatch
from demur.deciding.explanations import explain
from demur.deciding.fields import UNCERTAINTIES
from demur.deciding.rule_inputs import RuleInputs
from demur.deciding.stuck import GaugeWatch
from demur.errors import DemurError
from demur.ledger.engine.database import Database
from demur.ledger.log.decisions import Entry, Layout, pack_scores
from demur.ledger.log.pictures import StoredPicture
from demur.model.model import Model
from demur.model.scoring.scores import CRITERIA, Criterion
from demur.service.active import Active, Snapshot
from demur.service.predict.encoding import Encoded, encode_requests
from demur.service.predict.group_commit import Draft, GroupResult, commit_group
from demur.service.predict.holding import Holding, watch_from_log
from demur.service.predict.requests import DecisionRequest, Item


@dataclass(frozen=True)
class _Group:
    """Requests that were scored together. `scored` is None if none of them has a valid row."""

    model: Model
    criteria: tuple[Criterion, ...]
    encoded: Encoded
    scored: ScoredBatch | None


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
        self._prepared: tuple[GaugeWatch, Layout] | None = None

    def decide(self, requests: Sequence[DecisionRequest]) -> GroupResult:
        """An invalid request fails alone. If this raises, none of the requests was answered."""
        explains = any(request.explain for request in requests)
        snapshot, group = self._active.snapshot, None
        while True:
            model, criteria = snapshot.model, CRITERIA if explains else snapshot.rule.criteria
            # Scores outlive a change of rule, so that a large batch is not starved by PUTs.
            if group is None or group.model is not model or group.criteria != criteria:
                encoded = encode_requests(model, requests, self._max_ignored_bytes)
                scored = ScoredBatch.of(model, encoded.batch, criteria) if encoded.items else None
                group = _Group(model, criteria, encoded, scored)
            if group.scored or any(request.idempotency_key for request in requests):
                if result := self._commit(snapshot, requests, group, explains=explains):
                    self._on_logged(result.entries)
                    return result
            # Nothing is committed, so check for a newer model before refusing the rows.
            elif self._active.refresh().model is model:
                places = group.encoded.places
                return GroupResult([[] if isinstance(at, range) else at for at in places], 0)
            snapshot = self._active.refresh()

    def _commit(
        self,
        snapshot: Snapshot,
        requests: Sequence[DecisionRequest],
        group: _Group,
        *,
        explains: bool,
    ) -> GroupResult | None:
        revision, step = snapshot.revision, snapshot.step
        watch, layout = self._prepared_for(snapshot.model)
        holding = Holding(snapshot, watch, self._keep_images)
        entries: list[Entry] = []
        explanations: list[dict[str, Any]] = []
        if group.scored:
            decisions = group.scored.decide(snapshot.steered)
            chances = np.full(len(decisions), snapshot.audit)
            audit = self._random.random(len(decisions)) < chances
            documents = decisions.for_line(revision, step, snapshot.state.warnings, audit, chances)
            holding.apply(group.scored.batch.x, documents)
            inputs = RuleInputs.of(snapshot.rule)
            entries = _entries(decisions, documents, group.encoded.items, layout, inputs)
            if explains:
                explanations = explain(decisions, snapshot.steered)
        drafts = []
        for request, rows in zip(requests, group.encoded.places, strict=True):
            if isinstance(rows, DemurError):
                drafts.append(Draft(request, range(0), [], None, rows))
            else:
                wanted = explanations[rows.start : rows.stop] if request.explain else None
                drafts.append(Draft(request, rows, entries[rows.start : rows.stop], wanted, None))
        if result := commit_group(self._database, revision, step, layout, drafts, holding.review):
            holding.committed()
        return result

    def _prepared_for(self, model: Model) -> tuple[GaugeWatch, Layout]:
        if self._prepared is None or self._prepared[0].model is not model:
            layout = Layout(model.id, model.classes, model.schema.names, UNCERTAINTIES)
            with self._database.read() as connection:
                self._prepared = watch_from_log(connection, model), layout
        return self._prepared


def _entries(
    decisions: Decisions,
    documents: list[dict[str, Any]],
    items: list[Item],
    layout: Layout,
    inputs: RuleInputs,
) -> list[Entry]:
    rule_inputs = inputs.table(decisions.scored.scores)
    scores = pack_scores(
        decisions.uncertainty.values(), decisions.answers.probabilities, rule_inputs
    )
    entries = []
    for document, item, packed in zip(documents, items, scores, strict=True):
        if item.reworked:
            document["reworked"] = True
        sent = item.picture
        kept = sent and StoredPicture(sent.media_type, sent.sight and sent.sight.heat, sent.content)
        entries.append(Entry(document, layout.pack_features(item.features), packed, kept))
    return entries
