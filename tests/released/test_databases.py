"""The databases of every release open whole, and their lines go on where they stopped."""

import csv
import gzip
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from demur.ledger.engine.database import Database
from demur.ledger.times import now
from demur.service.log.replay import Replayer
from tests.lines import limits
from tests.released.history import REPEATED
from tests.released.releases import FLOAT32_NOISE, every_release, lost, read_json

pytestmark = every_release
LOG = "/decisions?limit=1000"
BECAME_JOBS = ("learning", "dry_runs")


@pytest.fixture
def then(release, database_url):
    """Puts the release's database in place, unmigrated, and gives what it answered."""
    url = sa.make_url(database_url)
    if url.drivername == "sqlite":
        Path(url.database).write_bytes(gzip.decompress((release / "sqlite.db.gz").read_bytes()))
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute(gzip.decompress((release / "postgresql.sql.gz").read_bytes()))
    with closing(Database(database_url)) as database, database.write() as connection:
        receipts = sa.Table("receipts", sa.MetaData(), autoload_with=connection)
        connection.execute(receipts.update().values(at=now()))  # Or they would have expired.
    return read_json(release / f"{url.get_backend_name()}.json.gz")


@pytest.fixture
def upgrade(then, connect):
    def upgrade():
        client = connect(model=None)
        client.headers["Authorization"] = f"Bearer {then['key']}"
        return client

    return upgrade


def count_rows(url):
    with closing(Database(url)) as database, database.read() as connection:
        names = sa.inspect(connection).get_table_names()
        count = sa.select(sa.func.count())
        return {name: connection.scalar(count.select_from(sa.table(name))) for name in names}


def test_all_that_was_stored_is_still_there(then, upgrade, database_url):
    before = count_rows(database_url)
    assert min(before.values()) > 0
    client = upgrade()
    after = count_rows(database_url)
    assert [
        name for name, count in before.items() if name not in BECAME_JOBS and after[name] < count
    ] == []

    pages = {path: client.get(path).json() for path in then["pages"]}
    for path in filter(lambda path: path.startswith("/model"), pages):
        assert pages[path]["example"] != then["pages"][path].pop("example")  # That was a real row.
    last = then["pages"]["/constraints"]["revision"]  # The upgrade may have added one after it.
    pages["/constraints"] = client.get(f"/constraints/{last}").json()
    pages["/constraints/history"] = client.get(f"/constraints/history?limit={last}").json()
    assert list(lost(then["pages"], pages)) == []
    exports = then["export"], client.get("/decisions/export").text
    assert list(lost(*(list(csv.DictReader(text.splitlines())) for text in exports))) == []
    assert client.get("/decisions?after=0").json()["code"] == "cursor_pruned"
    assert client.get("/monitor").json()["status"] == "alarm"
    revoked = {"Authorization": f"Bearer {then['revoked_key']}"}
    assert client.get("/model", headers=revoked).status_code == 401


def test_every_decision_comes_out_as_it_was_logged(then, upgrade, database_url):
    upgrade()
    logged = then["pages"][LOG]["decisions"]
    with closing(Database(database_url)) as database:
        replayer = Replayer(database)
        again = [replayer.replay(each["id"]).again for each in logged]
    assert list(lost(logged, again, FLOAT32_NOISE)) == []


def test_the_line_goes_on(then, upgrade):
    client, log = upgrade(), then["pages"][LOG]
    repeat = client.post("/predict", content=then["repeat"]["body"], headers=REPEATED)
    assert repeat.json() == then["repeat"]["answer"]

    logged = log["decisions"][-40:]
    items = [{"features": client.get(f"/decisions/{d['id']}").json()["features"]} for d in logged]
    anew = client.post("/predict/batch", json={"items": items}).json()["decisions"]
    assert anew[0]["id"] == log["next"] + 1
    active = client.get("/constraints").json()["revision"]
    answers = [
        {"revision": active, "decision": d["decision"], "classes": d["classes"]} for d in logged
    ]
    assert list(lost(answers, anew)) == []

    revisions = then["pages"]["/constraints/history"]["revisions"]
    assert client.put("/constraints", json=limits(0.1)).json()["revision"] == active + 1
    for revision in revisions:  # Today's policy has to read each that was stored.
        restored = client.post(f"/constraints/{revision['revision']}/restore").json()
        assert list(lost(revision["policy"], restored.get("policy", restored))) == []


def test_a_rule_that_would_ship_on_a_dead_gauge_is_solved_again_once(release, then, upgrade):
    last = then["pages"]["/constraints/history"]["revisions"][-1]
    upgrade()
    client = upgrade()
    active = client.get("/constraints").json()
    has_gauges = "mixture" in client.get("/model").json()["posteriors"]  # Or it takes scores.
    assert active["revision"] == last["revision"] + (has_gauges and release.name == "0.1.0")
    assert list(lost(last["policy"], active["policy"])) == []
    assert not any("is held" in each for each in active["notices"])


def test_a_statement_covers_the_old_log(then, upgrade):
    client, logged = upgrade(), then["pages"][LOG]["decisions"]
    statement = client.get("/statement").json()
    assert statement["pruned"] and statement["audits"] == sum(each["audit"] for each in logged)
    kinds = [each["decision"] for each in logged]
    assert statement["answers"] == {
        each: kinds.count(each) for each in ("label", "subset", "reject")
    }
    assert statement["audits_answered"] and statement["limits"] and statement["alarms"]
    assert client.get("/statement?format=html").status_code == 200
