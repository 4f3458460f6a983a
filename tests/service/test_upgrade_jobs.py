"""The state of learning and the dry runs of demur 0.2.0 become jobs."""

import gzip
import json
import sqlite3
from contextlib import closing

from demur.ledger.control.learning import last_trainer_seen, read_learning
from demur.ledger.control.revisions import list_revisions
from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import migrate
from demur.ledger.times import now
from demur.service.models import dry_runs
from demur.service.models.recalibration import RecalibrationRequest
from demur.service.models.refits import Refit
from tests.released.releases import HERE


def test_a_failing_refit_and_an_open_dry_run_go_on(tmp_path):
    path = tmp_path / "old.db"
    path.write_bytes(gzip.decompress((HERE / "0.2.0/sqlite.db.gz").read_bytes()))
    failed = {"at": "2026-03-02T06:00:00.000Z", "result": "failed", "detail": "No memory."}
    shown, used = {"rule": {}, "comparison": None}, {"used": [3, 4], "unseen": [4]}
    with closing(sqlite3.connect(path)) as old, old:
        seen = old.execute("SELECT outcome, decision FROM learning").fetchone()
        applied, became = old.execute("SELECT id, revision FROM dry_runs").fetchone()
        old.execute("UPDATE learning SET failures = 2, latest = ?", [json.dumps(failed)])
        old.execute(
            "INSERT INTO dry_runs SELECT 'open', ?, x'01', 7, asked, model, 9, ?, NULL, ?, x'02' "
            "FROM dry_runs",
            [f"{now():%Y-%m-%d %H:%M:%S.%f}", json.dumps(shown), json.dumps(used)],
        )
    with closing(Database(f"sqlite:///{path}")) as database:
        migrate(database)
        with database.read() as connection:
            state = read_learning(connection)
            assert (state.outcome, state.decision, state.failures) == (*seen, 2)
            assert Refit.of_job(state.latest).model_dump(mode="json") == failed
            assert last_trainer_seen(connection)
            found = dry_runs.find_named(connection, "open", RecalibrationRequest(), 7)
            built = found.built
            assert (built.bundle, built.used, built.last_outcome) == (b"\x02", [3, 4], 9)
            assert found.asked["key"] == "01"
            assert dry_runs.find_jobs(connection, revision=became)[0].id == applied
            stated = [each.stated for each in list_revisions(connection, 0, 3)]
            assert stated == [False, True, True]
