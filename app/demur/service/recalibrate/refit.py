"""Refits a model on its audits, as a task for a child process.

A process of its own keeps scikit-learn out of a worker's memory, and EM off its interpreter lock.
"""

from contextlib import closing

from demur.ledger.database import Database
from demur.model.bundle import pack_bundle
from demur.service.active import load_model
from demur.service.recalibrate.audit_rows import (
    ADAPT,
    CERTIFY,
    TUNE,
    Selection,
    gather_audits,
    lineage,
)


def refit(url: str, db_seconds: float, model_id: str, selection: Selection) -> bytes:
    """The new model's packed bundle."""
    with closing(Database(url, db_seconds)) as database:
        model = load_model(database, model_id)
        with database.read() as connection:
            rows = gather_audits(connection, model, selection)

    # Imported here, since a worker imports this module too.
    from demur.training.recalibration import Sample, recalibrate_model

    def sample(split: int) -> Sample:
        inside = rows.splits == split
        lots = None if rows.lots is None else rows.lots[inside]
        return Sample(rows.x[inside], rows.labels[inside], lots)

    facts = {"ancestors": lineage(model), **rows.facts}
    return pack_bundle(
        recalibrate_model(model, sample(ADAPT), sample(TUNE), sample(CERTIFY), facts)
    )
