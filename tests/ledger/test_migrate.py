from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic import command

from demur.errors import InvalidInput
from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import alembic_config, migrate
from demur.ledger.head import read_head


def test_the_migrations_build_the_declared_tables(database):
    with database.write() as connection:
        command.check(alembic_config(connection))


def test_the_migrations_can_be_undone(database):
    with database.write() as connection:
        command.downgrade(alembic_config(connection), "base")
        assert sa.inspect(connection).get_table_names() == ["alembic_version"]


def test_several_starts_at_once_make_one_ledger(bare_database_url):
    def start(_):
        with closing(Database(bare_database_url)) as database:
            migrate(database)
            with database.read() as connection:
                return read_head(connection)

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(start, range(6)))) == 1


def test_a_database_of_a_newer_version_is_left_alone(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InvalidInput, match="newer demur"):
        migrate(database)
