import json
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from datetime import datetime

import pytest
import sqlalchemy as sa

from demur.errors import CursorAhead, StorageUnavailable
from demur.ledger.engine.database import Database
from demur.ledger.log.decisions import Entry, add_decisions, read_decision
from demur.ledger.log.search import page_back, page_forward
from demur.ledger.schema import decisions
from tests.lines import log_decisions


def entries(count):
    return [Entry("label", False, "é", b'{"n":%d}' % n, b'{"x":1}') for n in range(count)]


def ids(documents):
    return [json.loads(document)["id"] for document in documents]


def test_what_is_read_is_what_was_answered(database):
    logged = log_decisions(database, 0, entries(3))
    with database.read() as connection:
        assert page_forward(connection, 0, 10).documents == logged.documents
        assert read_decision(connection, 2) == (logged.documents[1], b'{"x":1}')


def test_each_column_is_stored_as_it_was_given(database):
    refs = [None, "", "NULL", '{a,"b"}', "\\", " %s ?\n", "'); --", "🙂"]
    given = [
        Entry(("label", "reject")[n % 2], n % 3 == 0, ref, b'{"n":%d}' % n, b'{"x":"\\\\\xc3\xa9"}')
        for n, ref in enumerate(refs)
    ]
    at = datetime.fromisoformat(json.loads(log_decisions(database, 0, given).documents[0])["at"])
    assert log_decisions(database, 0, []) == ([], len(refs))
    stored = Entry._fields[:-2]  # The context and the picture have tables of their own.
    query = sa.select(*decisions.c[stored]).where(decisions.c.at == at)
    with database.read() as connection:
        assert [Entry(*row) for row in connection.execute(query.order_by(decisions.c.id))] == given


def test_nothing_is_logged_under_a_revision_that_is_not_active(database):
    assert log_decisions(database, 7, entries(2)) is None
    assert ids(log_decisions(database, 0, entries(1)).documents) == [1]


def test_a_failed_commit_uses_up_no_id(database):
    with pytest.raises(StorageUnavailable):
        log_decisions(database, 0, [*entries(1), Entry(None, False, None, b"{}", b"{}")])
    assert ids(log_decisions(database, 0, entries(1)).documents) == [1]


def test_pages_cover_the_log_in_both_directions(database):
    log_decisions(database, 0, entries(5))
    with database.read() as connection:
        forward = [page_forward(connection, after, 2) for after in (0, 2, 4, 5, None)]
        back = [page_back(connection, before, 2) for before in (None, 4, 2, 1)]
        with pytest.raises(CursorAhead):
            page_forward(connection, 6, 2)
    assert [ids(page.documents) for page in forward] == [[1, 2], [3, 4], [5], [], [1, 2]]
    assert [page.next for page in forward] == [2, 4, 5, 5, 2]
    assert [ids(page.documents) for page in back] == [[5, 4], [3, 2], [1], []]
    assert [page.next for page in back] == [4, 2, 1, 1]


def test_a_poller_misses_nothing_of_several_writers(database, database_url):
    def write(size):
        with closing(Database(database_url)) as own:
            return [d for _ in range(25) for d in log_decisions(own, 0, entries(size)).documents]

    seen, cursor = [], 0
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, size) for size in (1, 2, 3, 4)]
        while True:
            finished = all(writer.done() for writer in writers)
            with database.read() as connection:
                page = page_forward(connection, cursor, 1000)
            seen, cursor = seen + page.documents, page.next
            if finished:
                break
    assert ids(seen) == list(range(1, 251))
    assert sorted(seen) == sorted(d for writer in writers for d in writer.result())


def test_a_writer_that_starts_first_and_commits_last_is_not_missed(database, database_url):
    with closing(Database(database_url)) as other, ThreadPoolExecutor(1) as pool:
        with database.write() as slow:
            add_decisions(slow, 0, entries(1))
            quick = pool.submit(log_decisions, other, 0, entries(1))
            assert not wait([quick], timeout=0.2).done, "It overtook the first writer."
            with other.read() as connection:
                early = page_forward(connection, 0, 10)
        quick.result()
        with other.read() as connection:
            assert ids(early.documents + page_forward(connection, early.next, 10).documents) == [
                1,
                2,
            ]
