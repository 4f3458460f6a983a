"""Adds the line's own holds to a group of decisions, on their way into the log."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from demur.arrays import Floats
from demur.deciding.batch import Batch
from demur.deciding.holds import NO_POLICY, OLD_RULE, apply_holds
from demur.deciding.stuck import GaugeWatch, Stuck
from demur.errors import InvalidInput
from demur.ledger.control.alarms import raise_once
from demur.ledger.head import Head, read_head
from demur.ledger.log.reading import read_decisions
from demur.ledger.log.search import ids_after
from demur.model.model import Model
from demur.model.repeats import WINDOW, Keys
from demur.service.active import Snapshot
from demur.service.predict.group_commit import Draft
from demur.service.predict.retests import check_retests


class Holding:
    """For one attempt to commit a group. Call its methods in turn."""

    def __init__(self, snapshot: Snapshot, watch: GaugeWatch, keep_images: str) -> None:
        self._snapshot, self._watch, self._keep_images = snapshot, watch, keep_images
        self._keys: Keys | None = None
        self._stuck: dict[int, Stuck] = {}
        self._logged: list[int] = []

    def apply(self, x: Floats, decisions: list[dict[str, Any]]) -> None:
        """The holds that need no lock, for the decisions on the encoded rows (n, d)."""
        snapshot, self._keys = self._snapshot, self._watch.keys(x)
        self._stuck = self._watch.find(self._keys, snapshot.policy.may_repeat)
        on_all = [OLD_RULE] * bool(snapshot.outdated) + [NO_POLICY] * (not snapshot.is_stated)
        apply_holds(decisions, on_all, {row: stuck.hold for row, stuck in self._stuck.items()})

    def review(
        self, connection: sa.Connection, lock: Callable[[], Head], drafts: Collection[Draft]
    ) -> list[int]:
        """Refs are looked up under the lock, so that no other replica slips a retest in."""
        snapshot, closed = self._snapshot, []
        self._logged = [row for draft in drafts for row in draft.rows]
        entries = [entry for draft in drafts for entry in draft.entries]
        refs = [
            entry.ref if draft.request.names_parts else None
            for draft in (drafts if snapshot.policy.retest == "hold" else ())
            for entry in draft.entries
        ]
        if any(refs) or self._stuck:
            locked = lock()
            if (locked.revision, locked.step) == (snapshot.revision, snapshot.step):
                closed = check_retests(connection, locked, snapshot.model, entries, refs)
                self._raise_alarms(connection, locked)
        for entry in entries:
            if entry.picture and self._keep_images != "all":
                is_kept = self._keep_images == "held" and entry.document["hold"]
                entry.picture = entry.picture if is_kept else None
        return closed

    def committed(self) -> None:
        """Only now do the rows count as seen. A request that is tried again is no new reading."""
        if self._keys is not None:
            self._watch.remember(self._keys[:, self._logged])

    def _raise_alarms(self, connection: sa.Connection, locked: Head) -> None:
        named = set()
        for number, row in enumerate(self._logged if self._stuck else (), locked.last_decision + 1):
            if (stuck := self._stuck.get(row)) and stuck.name not in named:
                named.add(stuck.name)
                first = locked.gaps.last(range(1, number + 1), WINDOW).start
                detail = (
                    f"A gauge seems to be stuck: at decision {number}, {stuck.finding}. Such parts "
                    f"are held. Those before it, from decision {first} on, may have shipped on a "
                    "false reading."
                )
                facts = {"column": stuck.column, "first_decision": first, "repeats": stuck.repeats}
                raise_once(connection, locked, "stuck", stuck.name, detail, **facts)


def watch_from_log(connection: sa.Connection, model: Model) -> GaugeWatch:
    """One that knows the latest parts, so that a restart releases none from a stuck gauge."""
    end, rows = read_head(connection), []
    latest = end.gaps.last(ids_after(end, None), WINDOW)
    for features in read_decisions(connection, latest, "features").features:
        with suppress(InvalidInput, KeyError):  # It was sent to a model of other features.
            rows.append(model.schema.encode([features[name] for name in model.schema.names]))
    watch = GaugeWatch(model)
    watch.remember(watch.keys(Batch.of(model.schema, rows).x))
    return watch
