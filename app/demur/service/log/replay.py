"""Decides a logged row again, from its stored features and under its own revision."""

import math
from dataclasses import dataclass
from typing import Any

from demur.deciding import holds
from demur.deciding.batch import Batch
from demur.deciding.decisions import decide_batch
from demur.ledger.engine.database import Database
from demur.ledger.log.reading import read_decision
from demur.service.active import Snapshot, load_snapshot

_ANSWER = ("decision", "label", "classes", "rejected", "reason")
# The networks' sums are rounded differently in a batch of another size, or on another processor.
_PROBABILITY_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Replay:
    """A decision as logged and as made again, and the fields in which the two differ."""

    logged: dict[str, Any]
    again: dict[str, Any]
    features: dict[str, Any]
    differences: list[str]


class Replayer:
    """Keeps the last revision loaded, so that replaying a run of ids is quick. Stores nothing."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._snapshot: Snapshot | None = None

    def replay(self, number: int) -> Replay:
        with self._database.read() as connection:
            row = read_decision(connection, number, "document", "features")
        [logged], [features] = row.document, row.features
        revision, step = logged["revision"], logged["step"]
        snapshot = self._load(revision, step)
        batch = Batch.encode(snapshot.model.schema, [features], [logged["context"]])
        # The audit was a random draw. It and its chance are taken as they were logged.
        [decision] = decide_batch(snapshot.model, snapshot.steered, batch).for_line(
            revision, step, snapshot.state.warnings, row.audit, row.audit_probability
        )
        del decision["id"], decision["at"]
        if logged["reason"] in holds.REASONS:  # So is a hold that the line added to the answer.
            decision |= {field: logged[field] for field in ("reason", "hold", "warnings")}
        again = logged | decision
        differences = [field for field in _ANSWER if again[field] != logged[field]]
        if not all(
            math.isclose(logged["probabilities"][name], value, abs_tol=_PROBABILITY_TOLERANCE)
            for name, value in again["probabilities"].items()
        ):
            differences.append("probabilities")
        return Replay(logged, again, features, differences)

    def _load(self, revision: int, step: int) -> Snapshot:
        last = self._snapshot
        if last is None or (last.revision, last.step) != (revision, step):
            at_hand = last.model if last else None
            last = self._snapshot = load_snapshot(self._database, revision, step, at_hand)
        return last
