from contextlib import closing

import pytest

from demur.errors import InvalidInput, StorageUnavailable
from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import migrate
from demur.ledger.head import lock_head


@pytest.mark.parametrize(
    "url",
    [
        "demur.db",
        "sqlite://",
        "sqlite:///:memory:",
        "sqlite:///file::memory:?uri=true",
        "mysql:///line",
    ],
)
def test_a_url_that_cannot_hold_a_ledger_is_refused(url):
    with pytest.raises(InvalidInput, match="sqlite:///FILE"):
        Database(url)


def test_a_password_is_never_shown():
    assert "secret" not in str(Database("postgresql://me:secret@127.0.0.1/line?password=secret"))


@pytest.mark.parametrize("name", ["absent/demur.db", "notes.txt"])
def test_a_file_that_cannot_be_used_is_a_clear_error(tmp_path, name):
    (tmp_path / "notes.txt").write_text("not a database\n" * 100)
    with pytest.raises(StorageUnavailable, match=r"unable to open|not a database"):
        migrate(Database(f"sqlite:///{tmp_path / name}"))


def test_an_sqlite_without_returning_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(InvalidInput, match=r"3\.35"):
        Database(f"sqlite:///{tmp_path / 'a.db'}")


def test_sqlite_syncs_every_commit(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path / 'a.db'}")) as database, database.write() as open_:
        assert open_.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        assert open_.exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_one_writer_holds_the_head_at_a_time(database, database_url):
    with closing(Database(database_url, timeout=0.1)) as other:
        with database.write() as first:
            lock_head(first)
            with pytest.raises(StorageUnavailable), other.write() as second:
                lock_head(second)
        with other.write() as second:
            assert lock_head(second).revision == 0
