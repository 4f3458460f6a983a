"""Refits a model on its audits, as a task for a child process.

A process of its own keeps scikit-learn out of a worker's memory, and EM off its interpreter lock.
"""

from contextlib import closing

from demur.ledger.engine.database import Database
from demur.model.bundle.storage import pack_bundle
from demur.service.active import load_model
from demur.service.recalibrate.audit_rows import (
    ADAPT,
    CERTIFY,
    TUNE,
    Audits,
    encode_audits,
    lineage,
)
from demur.service.recalibrate.screening import screen_audits


def refit(url: str, db_seconds: float, model_id: str, audits: Audits) -> bytes:
    """The new model's packed bundle."""
    # Imported here, since a worker imports this module too.
    from demur.training.recalibration import Sample, recalibrate_model

    with closing(Database(url, db_seconds)) as database:
        model = load_model(database, model_id)
        with database.read() as connection:
            audits = screen_audits(connection, model, audits)
            adapt, tune, certify = (
                Sample(*encode_audits(connection, model, audits.of(split)))
                for split in (ADAPT, TUNE, CERTIFY)
            )
    facts = {
        "ancestors": lineage(model),
        "first_decision": audits.rows[0].decision,
        "last_decision": audits.rows[-1].decision,
        "warnings": audits.warnings,
    }
    return pack_bundle(recalibrate_model(model, adapt, tune, certify, facts))
