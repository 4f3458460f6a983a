"""A database for each test: SQLite, and PostgreSQL too if TEST_POSTGRES_URL names one.

Its user must be allowed to create databases.
"""

import os
import shutil
import uuid
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa

from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import migrate

POSTGRES_URL = os.environ.get("TEST_POSTGRES_URL")


@contextmanager
def postgresql_database(options=""):
    url, name = sa.make_url(POSTGRES_URL), f"demur_{uuid.uuid4().hex}"
    server = sa.create_engine(
        url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT"
    )
    with server.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name} {options}")
        try:
            yield url.set(drivername="postgresql", database=name).render_as_string(False)
        finally:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    server.dispose()


def _migrated(url):
    with closing(Database(url)) as database:
        migrate(database)
    return url


def _told_apart(url):
    """The migrations give each ledger an id of its own, so each copy gets one."""
    with closing(Database(url)) as database, database.write() as connection:
        connection.execute(sa.text("UPDATE head SET ledger = :id"), {"id": str(uuid.uuid4())})
    return url


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "demur.db"
    _migrated(f"sqlite:///{path}")
    return path


@pytest.fixture(scope="session")
def postgresql_template():
    with postgresql_database() as url:
        yield sa.make_url(_migrated(url)).database


@pytest.fixture(params=["sqlite", "postgresql"] if POSTGRES_URL else ["sqlite"])
def backend(request):
    return request.param


@pytest.fixture
def bare_database_url(backend, tmp_path):
    """A database with no tables."""
    if backend == "sqlite":
        yield f"sqlite:///{tmp_path / 'demur.db'}"
    else:
        with postgresql_database() as url:
            yield url


@pytest.fixture
def database_url(backend, request, tmp_path, warm_caches):
    """A copy of a database that the migrations built: it has its tables, and no model."""
    if backend == "sqlite":
        path = shutil.copyfile(request.getfixturevalue("sqlite_template"), tmp_path / "demur.db")
        yield _told_apart(f"sqlite:///{path}")
    else:
        template = request.getfixturevalue("postgresql_template")
        with postgresql_database(f"TEMPLATE {template}") as url:
            yield _told_apart(url)


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as database:
        yield database
