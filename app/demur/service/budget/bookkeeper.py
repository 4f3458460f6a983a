"""Posts new decisions and outcomes to the accounts, and takes the step that they call for."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.exc import NoResultFound

from demur.arrays import Floats
from demur.ledger.control.budget import Budget, read_answered, read_budget, store_budget
from demur.ledger.control.revisions import read_revision
from demur.ledger.engine.database import Database
from demur.ledger.falls import counted_at
from demur.ledger.head import Head, lock_head, read_head
from demur.ledger.log.outcomes import last_outcome
from demur.ledger.log.reading import read_decisions
from demur.ledger.log.search import Filter, narrow
from demur.ledger.times import now
from demur.rules.rule.rule import Rule
from demur.rules.running.account import Account, Column
from demur.service.accounts import load_accounts, with_accounts
from demur.service.budget.reading import NO_ENTRIES, Entries, EntryReader
from demur.service.steps import update_step

_NEW_AT_ONCE = 100_000
_MOST_CLEARING = 50_000  # Evidence from before so many parts is taken as it stands.


class Bookkeeper:
    """Every worker has one. They work out the same, and an optimistic lock lets one store it.

    An audit is overdue after so many `hours`, or once so many later `parts` are decided. The
    defaults leave that judgement to a running service.
    """

    def __init__(self, database: Database, hours: float = 1e6, parts: int = sys.maxsize) -> None:
        self._database = database
        self._deadline = timedelta(hours=hours)
        self._most_in_flight = parts
        self._reader = EntryReader()

    def catch_up(self) -> Budget | None:
        """Post all that is in the log now. None on a line that never had a running limit."""
        with self._database.read() as connection:
            if read_budget(connection) is None:
                return None
            outcome, decision = last_outcome(connection), read_head(connection).last_decision
        while True:
            stored = self.post()
            if stored and stored.seen >= decision and stored.outcome >= outcome:
                return stored

    def post(self) -> Budget | None:
        """One pass. Gives the budget as it leaves it, or None if there is none or it was beaten."""
        with self._database.read() as connection:
            stored = read_budget(connection)
            if stored is None:
                return None
            # Read in this order, so that every outcome is about a decision up to the end.
            outcome, end = last_outcome(connection), read_head(connection)
            new = end.gaps.first(range(stored.seen + 1, end.last_decision + 1), _NEW_AT_ONCE)
            ids = range(stored.settled + 1, new.stop)
            is_current = (stored.seen, stored.outcome) == (end.last_decision, outcome)
            if is_current and not self._is_late(connection, end, ids):
                return stored
            try:
                posted = self._posted(connection, end, stored, ids, outcome)
            except (NoResultFound, IndexError, ValueError):
                # Steps and rows vanish meanwhile if another worker has posted, and a prune follows.
                if read_budget(connection) == stored:
                    raise
                return None
        with self._database.write() as connection:
            locked = lock_head(connection)
            present = read_budget(connection)
            if present is None or present.version != stored.version:
                return None
            unsettled = locked.gaps.count(range(stored.settled + 1, locked.last_decision + 1))
            in_flight = max(stored.most_in_flight, unsettled)
            store_budget(connection, replace(posted, most_in_flight=in_flight))
            update_step(connection)
            return read_budget(connection)

    def _posted(
        self, connection: sa.Connection, end: Head, stored: Budget, ids: range, outcome: int
    ) -> Budget:
        accounts, reader = load_accounts(stored), self._reader
        in_flight = reader.in_flight(connection, ids, outcome)
        settled = self._last_settled(connection, end, ids, in_flight.values())
        answered = read_answered(connection, range(stored.outcome + 1, outcome + 1))
        late = [number for number in answered if number <= stored.settled]
        before, after = (reader.read(connection, late, last) for last in (stored.outcome, outcome))
        for key, account in accounts.items():
            corrections = after.get(key, NO_ENTRIES).table - before.get(key, NO_ENTRIES).table
            numbers, table = in_flight.get(key, NO_ENTRIES)
            settles = numbers <= settled
            accounts[key] = account.posted(corrections, table[settles], table[~settles])
        for key in _about_to_clear(connection, end, accounts):
            run = self._last_entries(connection, end, key, accounts[key].screened, settled, outcome)
            accounts[key] = accounts[key].without_skipped(run)
        moved = replace(stored, settled=settled, seen=ids.stop - 1, outcome=outcome)
        return with_accounts(moved, accounts)

    def _last_settled(
        self, connection: sa.Connection, end: Head, ids: range, in_flight: Iterable[Entries]
    ) -> int:
        """Decisions settle up to the first that is awaited and not overdue."""
        young = end.gaps.last(ids, self._most_in_flight)
        if self._is_late(connection, end, young):
            young = narrow(connection, young, Filter(since=self._cutoff()))
        first_awaited = ids.stop
        for numbers, table in in_flight if young else ():
            awaited = numbers[(table[:, Column.AWAITED] > 0) & (numbers >= young.start)]
            first_awaited = int(awaited.min(initial=first_awaited))
        return end.gaps.trim(range(ids.start, first_awaited)).stop - 1

    def _last_entries(
        self, connection: sa.Connection, end: Head, key: str, count: int, settled: int, outcome: int
    ) -> Floats:
        """An account's last `count` settled entries. Other segments' parts come between them."""
        length = count = max(count, 1)
        while True:
            ids = end.gaps.last(range(1, settled + 1), min(length, _MOST_CLEARING))
            table = self._reader.read(connection, ids, outcome).get(key, NO_ENTRIES).table
            if len(table) >= count or length >= min(end.gaps.place(settled), _MOST_CLEARING):
                return table[-count:]
            length *= 4

    def _is_late(self, connection: sa.Connection, end: Head, ids: range) -> bool:
        """Whether the first of these decisions is past the deadline for an audit."""
        first = read_decisions(connection, end.gaps.trim(ids)[:1])
        return any(counted_at(end.falls, each, first.time(0)) < self._cutoff() for each in first.id)

    def _cutoff(self) -> datetime:
        return now() - self._deadline


def _about_to_clear(
    connection: sa.Connection, end: Head, accounts: dict[str, Account]
) -> Iterator[str]:
    """The accounts whose screening would now end with their debt forgiven."""
    if any(each.screening for each in accounts.values()):
        for control in Rule.from_dict(read_revision(connection, end.revision).rule).controls:
            account = accounts.get(control.account, Account())
            if account.screening and account.reviewed(control).forgiven > account.forgiven:
                yield control.account
