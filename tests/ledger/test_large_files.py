"""A bundle's files are read in slices, since PostgreSQL cannot send a large value whole."""

import pytest
import sqlalchemy as sa

from demur.errors import TooLarge
from demur.ledger.control import bundles
from demur.ledger.engine import watchdog


def test_no_read_returns_more_than_a_slice(database, model, monkeypatch):
    with database.write() as connection:
        bundles.add_bundle(connection, model)
        largest = connection.scalar(sa.text("SELECT max(length(content)) FROM files"))
    reads = []

    def note(_connection, _cursor, statement, *_):
        reads.extend([statement] * ("files.content" in statement))

    for size in (largest, largest // 3):
        monkeypatch.setattr(bundles, "_SLICE", size)
        with database.read() as connection:
            sa.event.listen(connection, "before_cursor_execute", note)
            assert bundles.read_files(connection, model.id) == model.files
        assert not bundles.mend_bundle(database, model)
    assert reads and all("substr(files.content" in each for each in reads)


def test_a_file_that_no_database_holds_is_refused(database, model, monkeypatch):
    monkeypatch.setattr(bundles, "_LARGEST_FILE", 1000)
    with pytest.raises(TooLarge, match="smaller encoder"), database.write() as connection:
        bundles.add_bundle(connection, model)


def test_the_time_that_a_large_file_takes_is_no_stall(database, model, monkeypatch):
    cut = []
    monkeypatch.setattr(watchdog, "_cut", cut.append)
    monkeypatch.setattr(watchdog, "_BYTES_A_SECOND", 0.01)
    engine, dog = sa.create_engine(database.url), watchdog.Watchdog()
    dog.watch(engine, 60)
    with engine.connect() as connection:
        bundles.add_bundle(connection, model)
        dog.cut_older_than(0)
    assert not cut
    with engine.connect():
        dog.cut_older_than(-1)
    assert len(cut) == 1
    engine.dispose()
