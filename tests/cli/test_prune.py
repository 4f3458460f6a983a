"""`demur prune` deletes nothing that its user is likely to want."""

from contextlib import closing
from datetime import timedelta

import pytest

from demur.errors import CursorPruned
from demur.ledger.control.budget import add_balances, latest_balances
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head, read_head
from demur.ledger.log.outcomes import Finding, add_outcomes, last_outcome, list_outcomes
from demur.ledger.log.paging import Pager, check_outcome_cursor
from demur.ledger.log.pruning import prune_through
from demur.ledger.log.reviews import Recheck, add_rechecks
from demur.ledger.times import now
from demur.shapes import stamp
from tests.ledger.entries import entry, log_decisions


@pytest.fixture
def line(database_url, monkeypatch):
    """Ten decisions, of which 4 and 8 are rejects."""
    monkeypatch.setenv("DEMUR_DB", database_url)
    kinds = ["reject" if number in (4, 8) else "label" for number in range(1, 11)]
    with closing(Database(database_url)) as database:
        log_decisions(database, 0, list(map(entry, kinds)))
        yield database


def record(database, *numbers):
    with database.write() as connection:
        lock_head(connection)
        add_outcomes(connection, [Finding(each, None, "ok", None) for each in numbers], None)


def pruned(database):
    with database.read() as connection:
        return read_head(connection).last_pruned


@pytest.mark.parametrize("option", ["--before", "--images-before"])
def test_a_date_in_the_future_is_refused(demur, line, option):
    status, _, message = demur("prune", option, f"{now().year + 36}-01-01", "--include-waiting")
    assert (status, pruned(line)) == (1, 0) and "in the future" in message


def test_it_stops_at_a_part_that_waits(demur, line):
    prune = "prune", "--before", stamp(now() + timedelta(seconds=1))
    said = demur(*prune, "--dry-run")[1]
    assert "Would delete 3 " in said and "Would keep 7 " in said and pruned(line) == 0
    assert "--include-waiting" in demur(*prune)[1] and pruned(line) == 3
    record(line, 4, 6)
    with line.write() as connection:
        add_rechecks(connection, [Recheck(6, False, "day shift", "ok")])
    assert "waits for an inspector" in demur(*prune)[1] and pruned(line) == 5
    assert "Kept" not in demur(*prune, "--include-waiting")[1] and pruned(line) == 10


def test_a_poller_of_outcomes_is_told_and_then_misses_none(line):
    record(line, 1, 2, 9, 3, 10)
    prune_through(line, 5)
    pager = Pager(last_outcome, list_outcomes, 100, check_outcome_cursor)
    with line.read() as connection:
        with pytest.raises(CursorPruned) as refusal:
            pager.forward(connection, 1)
        assert refusal.value.facts["oldest"] == 3
        for after in (None, 2):
            assert [each.id for each in pager.forward(connection, after).entries] == [3, 4, 5]
    prune_through(line, 10)
    with line.read() as connection:
        assert pager.forward(connection, None).is_empty and pager.forward(connection, 5).is_empty
        with pytest.raises(CursorPruned):
            pager.forward(connection, 4)


def test_the_ids_of_the_budgets_events_do_not_start_again(line):
    with line.write() as connection:
        for number in (1, 2):
            add_balances(connection, number, number, {})
    prune_through(line, 10)
    with line.read() as connection:
        assert latest_balances(connection).id == 2
