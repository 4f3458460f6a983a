"""The ledger keeps its promises on a server that is set up otherwise than usual."""

from contextlib import closing, contextmanager
from datetime import UTC, datetime

import psycopg
import pytest
import sqlalchemy as sa
from alembic import command

from demur.errors import InvalidInput, StorageUnavailable
from demur.ledger.control import schedule
from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import alembic_config, migrate
from demur.ledger.log.search import Filter, page_forward
from demur.ledger.schema import decisions
from tests.databases import POSTGRES_URL, postgresql_database
from tests.ledger.entries import entry, log_decisions

pytestmark = pytest.mark.skipif(not POSTGRES_URL, reason="TEST_POSTGRES_URL names no server.")


@contextmanager
def ledger(created_with="", **defaults):
    with postgresql_database(created_with) as url:
        options = " ".join(f"-c {name}={value}" for name, value in defaults.items())
        text = sa.make_url(url).update_query_dict({"options": options}).render_as_string(False)
        with closing(Database(text)) as database:
            migrate(database)
            yield database


@pytest.mark.parametrize(
    ("default", "used"),
    [("off", "on"), ("local", "on"), ("on", "on"), ("remote_apply", "remote_apply")],
)
def test_every_commit_is_synced_whatever_the_default_is_or_becomes(default, used):
    query = "SELECT setting, source FROM pg_settings WHERE name = 'synchronous_commit'"
    with ledger(synchronous_commit=default) as database, database.write() as connection:
        assert connection.exec_driver_sql(query).one() == (used, "session")


@pytest.mark.parametrize("encoding", ["UTF8", "SQL_ASCII"])
def test_text_and_times_come_back_as_they_went_in(encoding):
    odd = {"DateStyle": "German", "TimeZone": "Europe/Berlin", "client_encoding": "LATIN1"}
    refs, late = ["部品€", None], datetime(9999, 12, 31, 23, 59, tzinfo=UTC)
    with ledger(
        f"ENCODING {encoding} LOCALE 'C' TEMPLATE template0", array_nulls="off", **odd
    ) as database:
        log_decisions(database, 0, [entry(ref=ref) for ref in refs])
        with database.write() as connection:
            schedule.add_scheduled(connection, at=late, author=None, policy={})
            assert schedule.read_scheduled(connection, 1).at == late
            assert connection.scalars(sa.select(decisions.c.ref).order_by("id")).all() == refs


def test_an_encoding_that_would_lose_text_is_refused():
    with (
        pytest.raises(InvalidInput, match="LATIN1"),
        ledger("ENCODING LATIN1 LOCALE 'C' TEMPLATE template0"),
    ):
        pass


def test_a_search_that_is_repeated_never_turns_into_a_scan():
    """With statistics of a short log, the plan that suits any value is a scan."""
    fill = f"""
        INSERT INTO decisions ({", ".join(copied := decisions.c.keys())})
        SELECT number, {", ".join(copied[1:])}
        FROM generate_series(%d, %d) number, decisions WHERE id = 1;
        UPDATE head SET last_decision = %d"""
    count = """SELECT sum(pg_stat_get_xact_tuples_returned(oid))
               FROM pg_class WHERE relname ~ 'decisions'"""
    with ledger() as database, database.read() as connection:
        run = connection.exec_driver_sql
        run("ALTER TABLE decisions SET (autovacuum_enabled = false)")
        log_decisions(database, 0, [entry()])
        run(fill % (2, 60, 60))
        run("ANALYZE decisions")
        for _ in range(13):  # psycopg prepares it, and the server may then settle on one plan.
            page_forward(connection, None, 10, Filter(revision=0))
        run(fill % (61, 20_000, 20_000))
        run("BEGIN")
        before = run(count).scalar()
        page_forward(connection, None, 10, Filter(revision=0))
        assert run(count).scalar() - before < 1000
        run("COMMIT")


def test_a_migration_gives_way_to_a_backup():
    with postgresql_database() as url, closing(Database(url, timeout=0.2)) as database:
        with database.write() as connection:
            command.upgrade(alembic_config(connection), "0001")
        with psycopg.connect(url) as backup:
            backup.execute("LOCK TABLE decisions IN ACCESS SHARE MODE")  # As pg_dump does.
            with pytest.raises(StorageUnavailable, match="lock timeout"):
                migrate(database)
        migrate(database)
