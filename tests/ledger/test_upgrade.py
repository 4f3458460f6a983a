"""The upgrade of a log of JSON to typed columns. tests/released has the logs of real lines."""

import gzip
import json
import logging
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event
from types import SimpleNamespace

import numpy as np
import psycopg
import pytest
import sqlalchemy as sa
from alembic import command

from benchmarks.log import AUDIT, LAYOUT, bytes_a_decision, made_up, write_old_log
from demur.cli.database import opened
from demur.errors import InvalidInput, StorageUnavailable
from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import alembic_config, migrate
from demur.ledger.log.reading import read_decisions
from demur.ledger.log.search import Filter, find_ids
from demur.ledger.schema import head
from tests.released.releases import HERE
from tests.servers import wait_until

COUNT = 1200  # More than are copied at once.
IDS = range(1, COUNT + 1)
KILLED = """
import os, sys, sqlalchemy as sa
from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import migrate

@sa.event.listens_for(sa.Engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    if connection.dialect.name == "sqlite":
        cursor.connection.execute("PRAGMA cache_size = 10")  # So that the files are written to.
    if sys.argv[2] in statement:
        os.kill(os.getpid(), 9)

migrate(Database(sys.argv[1]))
"""


@pytest.fixture
def old(bare_database_url):
    with closing(Database(bare_database_url)) as database:
        write_old_log(database, COUNT)
    with closing(Database(bare_database_url)) as database:
        yield database


def run(database, statement, **values):
    with database.write() as connection:
        result = connection.execute(sa.text(statement), values)
        return result.all() if result.returns_rows else None


def read(database, *extras):
    with database.read() as connection:
        return read_decisions(connection, IDS, *extras)


def assert_whole(database):
    entries, rows = (
        made_up(1000) + made_up(COUNT - 1000, 1001),
        read(database, "document", "features"),
    )
    assert rows.id.tolist() == list(IDS)
    for entry, document, features in zip(entries, rows.document, rows.features, strict=True):
        assert document == entry.document | {"id": document["id"], "at": document["at"]}
        assert features == LAYOUT.unpack_features(entry.features)


def test_a_decision_of_27_features_and_7_classes_takes_at_most_700_bytes(database):
    run(database, "UPDATE head SET revision = 1")
    assert bytes_a_decision(database, 10_000) <= 700


def test_a_kill_leaves_the_log_as_it_was(old, bare_database_url):
    before = run(old, "SELECT * FROM decisions ORDER BY id")
    for moment in ("INSERT INTO decisions", "DROP TABLE json_decisions", "SET home"):
        killed = subprocess.run([sys.executable, "-c", KILLED, bare_database_url, moment])
        assert killed.returncode == -signal.SIGKILL
        assert run(old, "SELECT * FROM decisions ORDER BY id") == before
    migrate(old)
    assert_whole(old)


@pytest.mark.parametrize("takes_over", [True, False])
def test_a_second_start_waits_beyond_its_time_out(old, bare_database_url, backend, takes_over):
    waited = Event()
    handler = logging.Handler()
    handler.emit = lambda record: waited.set()
    logging.getLogger("demur").addHandler(handler)
    with closing(Database(bare_database_url, 0.3)) as other, ThreadPoolExecutor(1) as pool:
        with old.write() as connection:
            if backend == "postgresql":
                connection.execute(sa.func.pg_advisory_xact_lock(int.from_bytes(b"demur")))
            command.upgrade(alembic_config(connection), "head")
            second = pool.submit(migrate, other, takes_over=takes_over)
            waited.wait(30 if backend == "sqlite" else 0.5)
            assert not second.done()
        second.result()
    logging.getLogger("demur").removeHandler(handler)
    assert_whole(old)


def test_a_disk_that_is_too_small_is_found_beforehand(old, backend, monkeypatch):
    if backend == "postgresql":
        found = run(old, "SELECT setting FROM pg_settings WHERE name = 'data_directory'")
        if not (found and os.access(f"{found[0][0]}/global/pg_control", os.R_OK)):
            pytest.skip("The server's folder is out of sight.")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**19 + 2**18))
    with pytest.raises(StorageUnavailable, match=r"needs \d MiB of free disk, and /.* has 1 MiB"):
        migrate(old)
    assert run(old, "SELECT * FROM alembic_version") == [("0013",)]


def test_a_replica_of_an_earlier_release_can_neither_lock_the_head_nor_log(old):
    statements = [
        "SELECT ledger, revision, last_decision, last_pruned FROM head",  # Before any other write.
        """INSERT INTO decisions (id, at, revision, decision, audit, answer, features)
           SELECT id, at, revision, decision, audit, features, features FROM decisions
           WHERE id < 0""",
    ]
    for statement in statements:
        run(old, statement)
    migrate(old)
    for statement in statements:
        with pytest.raises(StorageUnavailable, match="column"):
            run(old, statement)


def test_a_command_upgrades_no_line_that_an_earlier_release_is_serving(
    old, bare_database_url, backend, monkeypatch
):
    monkeypatch.setenv("DEMUR_DB_SECONDS", "0.3")
    if backend == "sqlite":
        replica = sqlite3.connect(old.url.database)
    else:
        replica = psycopg.connect(bare_database_url, autocommit=True)
    with closing(replica):
        replica.execute("SELECT last_pruned FROM head").fetchall()
        with pytest.raises(InvalidInput, match="stop the line"), opened(bare_database_url):
            pass
        assert replica.execute("SELECT * FROM alembic_version").fetchall() == [("0013",)]
    wait_until(lambda: not old.may_serve_earlier_release())
    with opened(bare_database_url) as database:
        assert_whole(database)


def test_each_decision_keeps_its_oddities_and_gets_its_true_chance(old):
    state = {"broken": [{"alarm": 1, "name": "error", "holds": True}]}
    run(old, "INSERT INTO steps SELECT 1, at, 0, :state FROM revisions", state=json.dumps(state))
    held = {"hold": True, "audit": False, "warnings": ["Held."], "context": {"press": "A"}}
    changes = {
        1: ("label", {"step": 1}, {"lot": {"deep": [1, 2.0]}}),
        2: ("label", {"ref": " A7\n", "reworked": True}, {"measure_03": "1.50"}),
        3: ("label held", held | {"reason": "stuck", "audit_probability": 0.25}, {}),
        4: ("label retest", held | {"reason": "retest", "retest_of": 3}, {}),
    }
    expected = []
    for number, (kind, fields, values) in changes.items():
        [stored] = run(old, f"SELECT answer, features FROM decisions WHERE id = {number}")
        shown, features = (
            json.loads(bytes(stored[0])) | fields,
            json.loads(bytes(stored[1])) | values,
        )
        expected.append((shown, features))
        given = {"a": json.dumps(shown).encode(), "f": json.dumps(features).encode(), "k": kind}
        change = (
            f"UPDATE decisions SET answer = :a, features = :f, decision = :k WHERE id = {number}"
        )
        run(old, change, **given)
        if shown["context"]:
            run(
                old,
                f"INSERT INTO contexts VALUES ({number}, 'press', 'A', :k, false, false)",
                k=kind,
            )
    migrate(old)
    rows = read(old, "document", "features")[:4]
    assert rows.audit_probability.tolist() == [1.0, AUDIT, 0.25, 0.0]
    assert rows.retest.tolist() == [False, False, False, True]
    for (shown, sent), document, features in zip(
        expected, rows.document, rows.features, strict=True
    ):
        assert shown.items() <= document.items()
        assert json.dumps(features, sort_keys=True) == json.dumps(sent, sort_keys=True)
    with old.read() as connection:
        assert find_ids(connection, IDS, 9, Filter(ref="A7")) == [2]
        waiting = Filter(decision="label", pending=True, context={"press": "A"})
        assert find_ids(connection, IDS, 9, waiting) == [3, 4]


def test_what_the_first_release_did_not_log_is_marked_or_bounded(tmp_path):
    path = tmp_path / "demur.db"
    path.write_bytes(gzip.decompress((HERE / "0.1.0" / "sqlite.db.gz").read_bytes()))
    with closing(Database(f"sqlite:///{path}")) as database:
        migrate(database)
        rows = read(database, "scores", "probabilities")
        with database.read() as connection:
            pruned_at = connection.scalar(sa.select(head.c.pruned_at))
    assert np.isnan(rows.scores).all() and np.allclose(rows.probabilities.sum(axis=1), 1)
    assert pruned_at == rows.time(0)
    assert set(rows.audit_probability) == {0.02, 1.0}
    assert rows.audit[rows.audit_probability == 1].all()
