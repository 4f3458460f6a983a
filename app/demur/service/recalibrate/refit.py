"""The program that refits a model: its task on stdin, the packed bundle or the error on stdout.

A process of its own keeps scikit-learn out of a worker's memory, and EM off its interpreter lock.
"""

import pickle
import sys
from contextlib import closing

from demur.errors import DemurError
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
from demur.service.runtime.children import step_aside


def refit(url: str, db_seconds: float, model_id: str, selection: Selection) -> bytes:
    with closing(Database(url, db_seconds)) as database:
        model = load_model(database, model_id)
        with database.read() as connection:
            rows = gather_audits(connection, model, selection)

    from demur.training.recalibration import Sample, recalibrate_model

    def sample(split: int) -> Sample:
        inside = rows.splits == split
        lots = None if rows.lots is None else rows.lots[inside]
        return Sample(rows.x[inside], rows.labels[inside], lots)

    facts = {"ancestors": lineage(model), **rows.facts}
    return pack_bundle(
        recalibrate_model(model, sample(ADAPT), sample(TUNE), sample(CERTIFY), facts)
    )


def main() -> None:
    with step_aside() as pipe:
        made: bytes | DemurError
        try:
            made = refit(*pickle.load(sys.stdin.buffer))
        except DemurError as error:
            made = error
        pipe.write(pickle.dumps(made))


if __name__ == "__main__":
    main()
