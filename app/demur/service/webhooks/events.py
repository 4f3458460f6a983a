"""Reads the ledger as one stream of events, from a webhook's cursor."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from heapq import merge
from typing import Any, NamedTuple

import sqlalchemy as sa

from demur.ledger.callers.webhooks import EventKind
from demur.ledger.control import alarms, budget
from demur.ledger.control.revisions import list_revisions, read_revision
from demur.ledger.head import read_head
from demur.ledger.log import outcomes
from demur.ledger.log.reading import read_decisions
from demur.ledger.log.search import Filter, find_ids
from demur.ledger.times import now
from demur.service.accounts import load_accounts
from demur.service.revisions.resources import Revision
from demur.shapes import stamp

Cursor = dict[str, Any]

# Of events in the same millisecond, a cause goes before its effect.
ORDER: tuple[EventKind, ...] = ("revision", "decision", "hold", "outcome", "budget", "alarm")
_AT_ONCE = 100
_BEHIND = timedelta(minutes=1)


class Event(NamedTuple):
    """With no `data`, there is nothing to send. `states` are the running limits' after it."""

    at: datetime
    kind: str
    number: int
    data: Any
    states: dict[str, str] | None = None

    @property
    def cursor(self) -> Cursor:
        """What delivering it changes."""
        return {self.kind: self.number} | ({} if self.states is None else {"states": self.states})


Send = Callable[[Event], Awaitable[None]]


def present_cursor(connection: sa.Connection) -> Cursor:
    """Outcomes are read before decisions, so that none is of a decision past the cursor."""
    point = budget.latest_balances(connection)
    alarm, outcome = alarms.last_alarm(connection), outcomes.last_outcome(connection)
    head = read_head(connection)
    return {
        "alarm": alarm,
        "budget": point.id if point else 0,
        "states": {key: each[1] for key, each in point.accounts.items()} if point else {},
        "outcome": outcome,
        "revision": head.revision,
        "decision": head.last_decision,
        "hold": head.last_decision,
    }


def next_events(
    connection: sa.Connection, kinds: Sequence[EventKind], cursor: Cursor
) -> list[Event]:
    """Each kind in the order of its ids, and the kinds among each other by time.

    Alarms go first to a receiver that is behind, such as a chat that takes a message a second.
    """
    end = present_cursor(connection)
    runs = [
        _run(connection, kind, range(cursor[kind] + 1, end[kind] + 1), cursor)
        for kind in ORDER
        if kind in kinds and cursor[kind] < end[kind]
    ]
    merged = list(merge(*runs, key=lambda event: stamp(event.at)))
    oldest = next((event.at for event in merged if event.data is not None), now())
    if now() - oldest > _BEHIND and (urgent := [e for e in merged if e.kind == "alarm"]):
        return urgent
    # Past the end of a run that was cut short, its next event might be due first.
    cuts = [merged.index(run[-1]) for run in runs if run[-1].number < end[run[-1].kind]]
    return merged[: min(cuts, default=len(merged)) + 1]


def _run(connection: sa.Connection, kind: EventKind, ids: range, cursor: Cursor) -> list[Event]:
    """The first events of one kind. A last, empty one moves the cursor past ids that hold none."""
    run = [event for event in _read(connection, kind, ids, cursor) if event.number in ids]
    if len(run) < _AT_ONCE and not (run and run[-1].number == ids[-1]):
        at = run[-1].at if run else datetime.fromtimestamp(0, UTC)
        run.append(Event(at, kind, ids[-1], None))
    return run


def _read(
    connection: sa.Connection, kind: EventKind, ids: range, cursor: Cursor
) -> Iterator[Event]:
    if kind == "budget":
        yield from _budgets(connection, ids, cursor)
    elif kind == "revision":
        for revision in map(Revision.of, list_revisions(connection, ids.start - 1, _AT_ONCE)):
            yield Event(revision.at, kind, revision.revision, revision.model_dump(mode="json"))
    elif kind == "outcome":
        for each in outcomes.list_outcomes(connection, ids, _AT_ONCE):
            yield Event(each.at, kind, each.id, each.model_dump(mode="json"))
    elif kind == "alarm":
        for alarm in alarms.list_alarms(connection, ids, _AT_ONCE):
            yield Event(alarm.at, kind, alarm.id, alarm.model_dump(mode="json"))
    else:
        numbers = find_ids(connection, ids, _AT_ONCE, Filter(hold=kind == "hold" or None))
        rows = read_decisions(connection, numbers, "document")
        for row, decision in enumerate(rows.document):
            yield Event(rows.time(row), kind, decision["id"], decision)


def _budgets(connection: sa.Connection, ids: range, cursor: Cursor) -> Iterator[Event]:
    """One event for each change of a state, with the balances as they were then."""
    accounts, before = load_accounts(budget.read_budget(connection)), cursor["states"]
    confidence = read_revision(connection, read_head(connection).revision).policy["confidence"]
    for point in budget.balances_after(connection, ids.start - 1, _AT_ONCE):
        states = {key: state for key, (_, state) in point.accounts.items()}
        limits = [
            {"name": account.name, "says": account.says, "state": state, "balance": balance}
            | {"was": before.get(key, "normal"), "allowance": account.allowance(confidence)}
            for key, (balance, state) in point.accounts.items()
            if (account := accounts.get(key))
        ]
        data = {"after_decision": point.after_decision, "limits": limits}
        is_news = any(each["state"] != each["was"] for each in limits)
        yield Event(point.at, "budget", point.id, data if is_news else None, states)
        before = states
