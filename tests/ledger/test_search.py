import random
from contextlib import closing
from datetime import datetime
from itertools import count
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from demur.errors import CursorPruned
from demur.ledger.engine.database import Database
from demur.ledger.engine.migrate import migrate
from demur.ledger.log import search
from demur.ledger.log.outcomes import Finding, add_outcomes
from demur.ledger.log.pruning import ids_before, prune_through
from demur.ledger.log.search import Filter, page_back, page_forward
from demur.ledger.schema import contexts, decisions, head
from demur.ledger.times import from_milliseconds
from tests.ledger.entries import entry, log_decisions

KINDS = ("label", "subset", "reject")
CONTEXTS = [None, {"press": "A"}, {"shift": "A"}]
CONTEXTS += [{"press": press, "shift": shift} for press in "AB" for shift in "AB"]


@pytest.fixture
def log(database, monkeypatch):
    """Sixty commits under six revisions, by clocks that disagree. Gives the rows."""
    draw, ticks = random.Random(0), count(1000, 10)
    monkeypatch.setattr(
        "demur.ledger.log.decisions.milliseconds_now", lambda: next(ticks) + draw.randint(-30, 30)
    )
    logged = []
    for commit in range(60):
        with database.write() as connection:
            connection.execute(head.update().values(revision=commit // 10))
        entries = [
            entry(
                draw.choice(KINDS),
                audit=draw.random() < 0.3,
                ref=draw.choice("ab"),
                context=draw.choice(CONTEXTS),
            )
            for _ in range(3)
        ]
        entries[0].document["hold"] = True  # As the line may hold a label.
        logged += log_decisions(database, commit // 10, entries)
    with database.write() as connection:
        add_outcomes(connection, [Finding(id, None, "ok", None) for id in range(4, 181, 4)], None)
    return [
        SimpleNamespace(
            **shown
            | {
                "at": datetime.fromisoformat(shown["at"]),
                "revision": (shown["id"] - 1) // 30,
                "answered": shown["id"] % 4 == 0,
            }
        )
        for shown in logged
    ]


def passes(row, wanted):
    facts = vars(row) | {"pending": row.hold and not row.answered}
    del facts["context"]
    return (
        all(vars(wanted)[name] in (None, facts[name]) for name in facts.keys() & vars(wanted))
        and (wanted.context or {}).items() <= (row.context or {}).items()
        and (wanted.since is None or row.at >= wanted.since)
        and (wanted.until is None or row.at < wanted.until)
    )


def walk(turn, connection, wanted):
    ids, cursor = [], None
    while (page := turn(connection, cursor, 17, wanted)).documents:
        ids, cursor = ids + [document["id"] for document in page.documents], page.next
    return ids


def test_any_filters_find_what_a_plain_scan_does(database, log, monkeypatch):
    monkeypatch.setattr("demur.ledger.log.search._IDS_AT_ONCE", 7)
    draw, times = random.Random(1), [row.at for row in log]
    values = {"decision": KINDS, "ref": "abc", "revision": range(7), "since": times, "until": times}
    values |= {
        "audit": (True, False),
        "hold": (True, False),
        "pending": (True, False),
        "answered": (True, False),
        "context": CONTEXTS,
    }
    with database.read() as connection:
        for _ in range(120):
            names = draw.sample(sorted(values), draw.randint(1, 3))
            names += ["context"] * (draw.random() < 0.3)
            wanted = Filter(**{name: draw.choice(values[name]) for name in names})
            expected = [row.id for row in log if passes(row, wanted)]
            assert walk(page_forward, connection, wanted) == expected, wanted
            assert walk(page_back, connection, wanted) == expected[::-1], wanted


def test_pruning_takes_what_is_older_and_nothing_else(database, log, monkeypatch):
    monkeypatch.setattr("demur.ledger.log.pruning._ROWS_AT_ONCE", 40)
    moment = log[100].at
    prune_through(database, ids_before(database, moment)[-1])
    with database.read() as connection:
        kept = [row for row in log if row.at >= moment]
        left = connection.scalars(sa.select(decisions.c.id).order_by(decisions.c.id))
        assert left.all() == [row.id for row in kept]
    with database.read() as connection:
        indexed = {row.id for row in connection.execute(contexts.select())}
    assert indexed == {row.id for row in kept if row.context}
    assert not ids_before(database, moment)


def test_a_poll_that_a_prune_overtakes_is_told_so(database, log, monkeypatch):
    find = search.find_ids
    monkeypatch.setattr(
        search, "find_ids", lambda *given: prune_through(database, 9) and find(*given)
    )
    with database.read() as connection, pytest.raises(CursorPruned):
        page_forward(connection, 0, 100)


def test_a_page_takes_no_more_work_in_a_log_thirty_times_as_long(tmp_path):
    """Work is counted in steps of SQLite's virtual machine. A scan would take 30 times as many."""
    filters = [
        Filter(),
        Filter(ref="rare", decision="label"),
        Filter(decision="reject"),
        Filter(decision="label", audit=True),
        Filter(pending=True),
        Filter(pending=False),
        Filter(revision=5),
        Filter(context={"press": "A"}),
        Filter(context={"press": "A"}, pending=True),
        Filter(context={"press": "A", "shift": "day"}),
        Filter(context={"press": "A", "shift": "night"}),
        Filter(context={"press": "A"}, ref="rare"),
        Filter(since=from_milliseconds(2**42)),
        Filter(until=from_milliseconds(0)),
    ]

    def steps(database, wanted, turn):
        taken = []
        with database.read() as connection:
            driver = connection.connection.driver_connection
            driver.set_progress_handler(lambda: taken.append(1), 1)
            turn(connection, None, 10, wanted)
            driver.set_progress_handler(None, 1)
        return len(taken)

    with closing(Database(f"sqlite:///{tmp_path / 'demur.db'}")) as database:
        migrate(database)
        work = []
        for rows in (1000, 29_000):
            log_decisions(
                database, 0, [entry(ref="plain", context={"press": "A", "shift": "day"})] * rows
            )
            work.append([steps(database, f, t) for f in filters for t in (page_forward, page_back)])
    assert all(long < 2 * short for short, long in zip(*work, strict=True)), work
