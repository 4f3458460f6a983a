"""The active revision, loaded and ready to decide."""

import threading
from dataclasses import dataclass

from demur.ledger.bundles import read_bundle
from demur.ledger.database import Database
from demur.ledger.head import read_head
from demur.ledger.revisions import read_revision
from demur.model.bundle import unpack_bundle
from demur.model.model import Model
from demur.rules.rule.rule import Rule


@dataclass(frozen=True)
class Snapshot:
    """All that a decision depends on, besides its row."""

    revision: int
    model: Model
    rule: Rule
    audit: float


class Active:
    """Holds the latest snapshot that this process has seen.

    `snapshot` may be behind the database. A commit checks that with an optimistic lock, and a
    reader that needs the present one calls `refresh`.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._loading = threading.Lock()
        self.snapshot = load_snapshot(database, self._head())

    def refresh(self) -> Snapshot:
        """The snapshot of the revision that is active now."""
        snapshot = self.snapshot
        if snapshot.revision == self._head():
            return snapshot
        with self._loading:
            number = self._head()
            if self.snapshot.revision != number:
                self.snapshot = load_snapshot(self._database, number, self.snapshot.model)
            return self.snapshot

    def _head(self) -> int:
        with self._database.read() as connection:
            return read_head(connection).revision


def load_snapshot(database: Database, number: int, loaded: Model | None = None) -> Snapshot:
    """Any revision, with its stored rule. Its model is loaded unless it is `loaded` already."""
    with database.read() as connection:
        revision = read_revision(connection, number)
    model = load_model(database, revision.model, loaded)
    return Snapshot(number, model, Rule.from_dict(revision.rule), revision.policy["audit"])


def load_model(database: Database, model_id: str, loaded: Model | None = None) -> Model:
    """A model from the database's copy of its bundle, unless it is `loaded` already."""
    if loaded is not None and loaded.id == model_id:
        return loaded
    with database.read() as connection:
        content = read_bundle(connection, model_id)
    return unpack_bundle(content)
