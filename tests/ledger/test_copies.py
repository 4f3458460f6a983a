"""Which databases are taken for restored copies, and who may read their files."""

import os
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from demur.ledger import schema
from demur.ledger.control.alarms import list_alarms
from demur.ledger.control.revisions import Change, add_revision
from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import migrate
from demur.ledger.head import lock_head, read_head
from demur.ledger.log.decisions import add_decisions
from demur.ledger.times import now
from tests.databases import POSTGRES_URL, postgresql_database
from tests.ledger.entries import LAYOUT, entry, log_decisions


def serve(place, decisions=1):
    """Starts a line, and gives the ids of some new decisions and whether each alarm is open."""
    url = f"sqlite:///{place}" if isinstance(place, Path) else place
    with closing(Database(url)) as database:
        migrate(database)
        with database.write() as connection:
            if not (locked := lock_head(connection)).revision:
                connection.execute(schema.bundles.insert().values(id="m", at=now(), content=b""))
                add_revision(connection, locked, Change(None, "start", "m", {}), {}, {}, True)
            end, alarms = read_head(connection), list_alarms(connection, range(2**53), 9)
        entries = [entry()] * decisions
        with database.write() as connection:
            last = add_decisions(connection, end.revision, end.step, LAYOUT, entries)
    return range(last - decisions + 1, last + 1), [each.is_open for each in alarms]


@pytest.fixture
def path(sqlite_template, tmp_path):
    (tmp_path / "line").mkdir()
    path = shutil.copyfile(sqlite_template, tmp_path / "line" / "demur.db")
    assert serve(path, 5) == (range(1, 6), [])
    return path


def vacuum_into(path, copy):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("VACUUM INTO ?", [str(copy)])


def replace_file(copy, path):
    path.unlink()
    shutil.copy(copy, path)


def replace_folder(copy, path):
    shutil.rmtree(path.parent)
    path.parent.mkdir()
    shutil.copy(copy, path)


@pytest.mark.parametrize("back_up", [vacuum_into, shutil.copy2])
@pytest.mark.parametrize("restore", [replace_file, replace_folder, shutil.copy2])
def test_a_restored_file_uses_no_id_again(path, tmp_path, back_up, restore):
    back_up(path, tmp_path / "copy.db")
    used, _ = serve(path, 50)
    for _ in range(2):  # The second time, it is the first restore's ids that were lost.
        restore(tmp_path / "copy.db", path)
        ids, alarms = serve(path, 50)
        assert used[-1] < ids[0] < 10**15 and alarms == [True]
        used = ids
    assert serve(path) == (range(used.stop, used.stop + 1), [True])


def test_a_whole_folder_that_is_written_over_the_line_uses_no_id_again(path, tmp_path):
    shutil.copytree(path.parent, tmp_path / "copy")
    used, _ = serve(path, 50)
    shutil.copytree(tmp_path / "copy", path.parent, dirs_exist_ok=True)
    ids, alarms = serve(path)
    assert ids[0] > used[-1] and alarms


def test_a_copy_of_a_running_line_is_behind_after_one_decision(path, tmp_path):
    with closing(Database(f"sqlite:///{path}")) as database:
        vacuum_into(path, tmp_path / "copy.db")
        log_decisions(database, 1, [entry()])
    shutil.copyfile(tmp_path / "copy.db", path)
    assert serve(path)[1] == [True]


def test_a_copy_that_an_earlier_release_made_is_noticed_where_the_line_ran(path, tmp_path):
    with closing(sqlite3.connect(shutil.copy(path, tmp_path / "copy.db"))) as copy, copy:
        copy.execute("UPDATE head SET home = NULL, writes = 0")
    shutil.copyfile(tmp_path / "copy.db", path)
    assert serve(path)[1] == [True]


def test_a_restart_a_backup_and_a_moved_folder_change_nothing(path, tmp_path):
    vacuum_into(path, tmp_path / "copy.db")
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("VACUUM")
    assert serve(path) == (range(6, 7), [])
    moved = path.parent.rename(tmp_path / "elsewhere") / path.name
    assert serve(moved) == (range(7, 8), [])
    (tmp_path / "link.db").symlink_to(moved)
    assert serve(tmp_path / "link.db") == (range(8, 9), [])


def test_a_new_line_in_the_place_of_an_old_one_starts_at_one(path):
    path.unlink()
    assert [serve(path), serve(path)] == [(range(1, 2), []), (range(2, 3), [])]


def test_a_new_owner_opens_no_alarm(path):
    for each in path.parent.iterdir():
        os.chown(each, os.getuid(), os.getgid())
    assert not any(serve(path)[1])


@pytest.mark.skipif(not POSTGRES_URL, reason="TEST_POSTGRES_URL is not set.")
def test_a_copy_on_postgresql_uses_no_id_again(postgresql_template):
    with postgresql_database(f"TEMPLATE {postgresql_template}") as url:
        assert serve(url, 5) == (range(1, 6), [])
        with postgresql_database(f"TEMPLATE {sa.make_url(url).database}") as copy:
            assert serve(url, 50) == (range(6, 56), [])
            ids, alarms = serve(copy)
            assert ids[0] > 55 and alarms == [True]
            assert serve(copy) == (range(ids.stop, ids.stop + 1), [True])


def modes(folder):
    return {stat.S_IMODE(each.stat().st_mode) for each in folder.iterdir()}


def test_only_its_owner_can_read_a_new_database(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/demur.db")) as database:
        migrate(database)
        assert (tmp_path / "demur.db-wal").exists() and modes(tmp_path) == {0o600}


@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o664, 0o660), (0o640, 0o640)])
def test_an_earlier_database_is_closed_to_others(sqlite_template, tmp_path, before, after):
    path = shutil.copyfile(sqlite_template, tmp_path / "demur.db")
    path.chmod(before)
    with closing(sqlite3.connect(path)) as earlier, closing(Database(f"sqlite:///{path}")) as line:
        earlier.execute("SELECT * FROM head").fetchall()
        migrate(line)
        assert (tmp_path / "demur.db-shm").exists() and modes(tmp_path) == {after}
