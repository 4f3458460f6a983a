"""Posts new decisions and outcomes to the accounts, and takes the step that they call for."""

import sys
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import sqlalchemy as sa
from sqlalchemy.exc import NoResultFound

from demur.arrays import Bools
from demur.ledger.control.budget import Budget, read_answered, read_budget, store_budget
from demur.ledger.engine.database import Database
from demur.ledger.falls import counted_at
from demur.ledger.head import Head, lock_head, read_head
from demur.ledger.log.audits import read_rows
from demur.ledger.log.outcomes import last_outcome
from demur.ledger.log.search import Filter, narrow
from demur.ledger.times import now
from demur.rules.running.account import Account
from demur.rules.running.entries import Column
from demur.service.accounts import load_accounts, with_accounts
from demur.service.budget.clearance import without_skipped
from demur.service.budget.tariffs import Schedules
from demur.service.budget.window import Window
from demur.service.steps import log_alarm, update_step

_NEW_AT_ONCE = 100_000


class Bookkeeper:
    """Every worker has one. They work out the same, and an optimistic lock lets one store it.

    An audit is overdue after so many `hours`, or once so many later `parts` are decided. The
    defaults leave that judgement to a running service.
    """

    def __init__(self, database: Database, hours: float = 1e6, parts: int = sys.maxsize) -> None:
        self._database = database
        self._deadline = timedelta(hours=hours)
        self._most_in_flight = parts
        self._schedules = Schedules()
        self._window = Window(self._schedules)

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
            except NoResultFound:  # A step, if another worker has posted and a prune followed.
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
            raised, present = update_step(connection), read_budget(connection)
        for alarm in raised:
            log_alarm(alarm)
        return present

    def _posted(
        self, connection: sa.Connection, end: Head, stored: Budget, ids: range, outcome: int
    ) -> Budget:
        window, accounts = self._window, load_accounts(stored)
        codes = window.read(connection, ids, outcome)
        answered = read_answered(connection, range(stored.outcome + 1, outcome + 1))
        late = [number for number in answered if number <= stored.settled]
        before, after = window.changes(connection, late, stored.outcome, outcome).T
        tables = {key: window.entries(key) for key in accounts}
        awaited = np.any([each[:, Column.AWAITED] for each in tables.values()], axis=0)[codes]
        count = self._settling(connection, end, ids, awaited)
        for key, table in tables.items():
            corrections = table[after] - table[before]
            entries = table[codes]
            accounts[key] = accounts[key].posted(corrections, entries[:count], entries[count:])
        settled = end.gaps.first(ids, count).stop - 1
        for key in self._about_to_clear(connection, accounts):
            accounts[key] = without_skipped(
                connection, self._schedules, key, accounts[key], settled, outcome
            )
        moved = replace(stored, settled=settled, seen=ids.stop - 1, outcome=outcome)
        return with_accounts(moved, accounts)

    def _about_to_clear(self, connection: sa.Connection, accounts: dict[str, Account]) -> list[str]:
        """The accounts whose screening would now end with their debt forgiven."""
        screening = {key: each for key, each in accounts.items() if each.screening}
        if not screening:
            return []
        rule = self._schedules.at(connection, read_head(connection).step).rule
        return [
            control.account
            for control in (rule.steering.controls if rule and rule.steering else ())
            if (account := screening.get(control.account))
            and account.reviewed(control).forgiven > account.forgiven
        ]

    def _settling(self, connection: sa.Connection, end: Head, ids: range, awaited: Bools) -> int:
        """How many of `ids` settle: those before the first that is awaited and not overdue."""
        young = end.gaps.last(ids, self._most_in_flight)
        if self._is_late(connection, end, young):
            young = narrow(connection, young, Filter(since=self._cutoff()))
        overdue = end.gaps.count(ids) - end.gaps.count(young)
        return overdue + int(np.append(awaited[overdue:], True).argmax())

    def _is_late(self, connection: sa.Connection, end: Head, ids: range) -> bool:
        first = read_rows(connection, end.gaps.trim(ids)[:1], "at")
        return any(counted_at(end.falls, *row) < self._cutoff() for row in first)

    def _cutoff(self) -> datetime:
        return now() - self._deadline
