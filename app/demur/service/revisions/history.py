"""Reads the stored revisions, refusals and models."""

from demur.ledger import revisions
from demur.ledger.database import Database
from demur.ledger.revisions import RefusedChange, Revision
from demur.model.model import Model
from demur.service.active import Active, load_model


class History:
    """Every method blocks, and may be called from any thread."""

    def __init__(self, database: Database, active: Active) -> None:
        self._database, self._active = database, active

    def active(self) -> Revision:
        with self._database.read() as connection:
            return revisions.read_active(connection)

    def revision(self, number: int) -> Revision:
        with self._database.read() as connection:
            return revisions.read_revision(connection, number)

    def revisions(self, after: int, limit: int) -> list[Revision]:
        with self._database.read() as connection:
            return revisions.list_revisions(connection, after, limit)

    def refusals(self, after: int, limit: int) -> list[RefusedChange]:
        with self._database.read() as connection:
            return revisions.list_refusals(connection, after, limit)

    def model(self, model_id: str) -> Model:
        return load_model(self._database, model_id, self._active.snapshot.model)
