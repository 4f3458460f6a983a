"""A line that goes on from a restored copy: no id means two things, and every figure adds up."""

import io
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import pandas as pd
import pytest

from demur.ledger.control.learning import LearningState
from demur.ledger.log.counts import store_counts
from demur.ledger.log.pruning import prune_through
from demur.ledger.schema import head, metadata, revisions
from demur.ledger.times import now
from demur.service.active import Active
from demur.service.log.replay import Replayer
from demur.service.models.due import measure_progress
from demur.service.models.line_data import read_line_data
from demur.service.webhooks.events import ORDER, next_events, present_cursor
from demur.tables.exports.checks import check_audits
from tests.api.contract import assert_problem, checked
from tests.api.restarts import worker
from tests.inspection import audit_all, inspect, parts, report, send
from tests.lines import limits
from tests.servers import wait_until

RUNNING = {"guarantee": "running", "audit": 0.5}


@pytest.fixture
def serving(database_url, bundle_dir, pool):
    return partial(worker, database_url, bundle_dir, pool)


def back_up(database):
    with database.read() as connection:
        rows = {each: connection.execute(each.select()).all() for each in metadata.sorted_tables}

    def restore():
        """tests/ledger/test_copies.py has the real ways, and how each is told."""
        with database.write() as connection:
            for table in reversed(rows):
                connection.execute(table.delete())
            for table in filter(rows.get, rows):
                kept = [dict(zip(table.c.keys(), row, strict=True)) for row in rows[table]]
                connection.execute(table.insert(), kept)
            connection.execute(head.update().values(home=[]))

    return restore


def events_after(database, cursor):
    """By what makes a `webhook-id`, the data."""
    found = {}
    with database.read() as connection:
        while events := next_events(connection, ORDER, cursor):
            for each in events:
                cursor = cursor | each.cursor
                if each.data is not None:
                    found[each.kind, each.number] = each.data
    return found


@pytest.fixture
def line(serving, database):
    """100 decisions are kept, of which the last 20 still wait. 60 are lost, and 40 are new."""
    with serving() as client:
        audit_all(client, **RUNNING)
        kept = inspect(client, parts(80, seed=1)) + send(client, parts(20, seed=2))
        client.get("/budget?wait=30")
    with database.write() as connection:  # An old line, whose ids then need over 32 bits.
        first = revisions.update().where(revisions.c.revision == 1)
        connection.execute(first.values(at=now() - timedelta(days=3650)))
    restore = back_up(database)
    with database.read() as connection:
        cursor = present_cursor(connection)
    with serving() as client:
        revision = audit_all(client, 0.2, **RUNNING)["revision"]
        lost = inspect(client, parts(60, seed=3))
    sent = events_after(database, cursor)
    restore()
    with serving() as client:
        new = inspect(client, parts(40, seed=4))
        yield SimpleNamespace(**locals())


def test_no_id_means_two_things(line, database):
    client, new = line.client, [each["id"] for each in line.new]
    [alarm] = checked(client, client.get("/alarms"))["alarms"]
    assert alarm["kind"] == "restore" and alarm["detail"] in client.notices
    assert alarm["facts"] == {"last_decision": 100, "next_decision": new[0]}

    for path, cursor, count in (("decisions", 160, 40), ("outcomes", 140, 40)):
        page = checked(client, client.get(f"/{path}?after={cursor}&wait=30"))
        assert len(page[path]) == count and "restored" in page["notices"][0]
        assert "notices" not in client.get(f"/{path}?after={page['next']}").json()
    whole = client.get("/decisions?after=100").json()
    assert [each["id"] for each in whole["decisions"]] == new and "notices" not in whole

    late = client.post("/outcomes", json={"outcomes": [{"id": 120, "class": "w1"}]})
    assert "restored" in assert_problem(late, 404, "not_found")["detail"]
    assert line.sent and not line.sent.keys() & events_after(database, line.cursor).keys()
    assert not {each["step"] for each in line.lost} & {each["step"] for each in line.new}

    def put(etag):
        return client.put("/constraints", json=limits(0.15), headers={"If-Match": f'"{etag}"'})

    assert client.get("/constraints").json()["policy"]["constraints"][0]["max"] == 0.1
    assert_problem(put(line.revision), 412, "stale_revision")
    assert put(line.revision - 1).status_code == 200  # Those are the limits still.
    assert_problem(put(line.revision), 412, "stale_revision")


def test_every_figure_counts_the_parts_and_not_the_ids(line, database):
    client, decisions = line.client, line.kept + line.new
    budget = client.get("/budget?wait=30").json()
    assert budget["settled"] and 40 < budget["in_flight"] <= budget["most_in_flight"] <= 100
    report(client, line.kept[80:])
    budget = client.get("/budget?wait=30").json()
    audits = sum(each["audit"] for each in decisions)
    assert budget["in_flight"] == 0
    assert [(each["parts"], each["audits"]) for each in budget["limits"]] == [(140, audits)]
    assert client.get("/budget/history").json()["limits"][0]["points"]

    statement = checked(client, client.get("/statement"))
    assert (statement["decisions"], statement["audits"]) == (140, audits)
    assert "restored" in statement["notices"][0]
    since = client.get("/statement", params={"since": line.new[0]["at"]}).json()
    assert since["decisions"] == 40 and "restored" not in str(since["notices"])

    monitor = checked(client, client.get("/monitor"))
    assert monitor["last_decision"] == line.new[-1]["id"]
    assert max(each["rows"] for each in monitor["signals"]) == 140
    snapshot = Active(database).snapshot
    with database.read() as connection:
        progress = measure_progress(connection, snapshot, LearningState())
        assert progress.new_outcomes == 140
        assert len(read_line_data(connection, snapshot.model).truths) == 140
    assert client.get("/reviews").json()["parts_per_hour"] <= 140 * 360
    store_counts(database)
    periods = client.get("/monitor/counts").json()["periods"]
    assert sum(each["label"] + each["subset"] + each["reject"] for each in periods) == 140

    export = pd.read_csv(io.BytesIO(client.get("/decisions/export").content))
    assert len(export) == 140 and check_audits(export, "It") == []
    again = Replayer(database).replay(line.new[0]["id"]).again
    assert (again["classes"], again["step"]) == (line.new[0]["classes"], line.new[0]["step"])

    assert prune_through(database, line.new[0]["id"] - 1) == 100
    assert client.get("/decisions?after=100").json()["decisions"][0]["id"] == line.new[0]["id"]
    assert client.get("/statement").json()["pruned"]
    assert prune_through(database, line.new[9]["id"]) == line.new[9]["id"]
    assert client.get("/statement").json()["decisions"] == 30


def test_a_worker_notices_that_its_server_was_restored(backend, serving, database):
    if backend == "sqlite":
        pytest.skip("Its file cannot be replaced under a worker.")
    with serving() as client:
        audit_all(client)
        restore = back_up(database)
        [lost] = send(client, parts(9, seed=1)[:1])
        restore()
        with database.read() as connection:
            connection.exec_driver_sql(
                "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
        wait_until(lambda: client.get("/readyz").status_code == 200)
        assert send(client, parts(9, seed=2)[:1])[0]["id"] > lost["id"]
