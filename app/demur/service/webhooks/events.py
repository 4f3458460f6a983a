"""Reads the ledger as one stream of events, from a webhook's cursor."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from heapq import merge
from itertools import takewhile
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from demur.ledger.callers.webhooks import EventKind
from demur.ledger.control import alarms, budget
from demur.ledger.control.revisions import list_revisions, read_revision
from demur.ledger.head import read_head
from demur.ledger.log import outcomes, search
from demur.ledger.log.decisions import document
from demur.ledger.times import now, stamp
from demur.service.accounts import load_accounts
from demur.service.log.outcomes import outcome_document
from demur.service.stated import is_stated

Cursor = dict[str, Any]

# Of events in the same millisecond, a cause goes before its effect.
ORDER: tuple[EventKind, ...] = ("revision", "decision", "hold", "outcome", "budget", "alarm")
_AT_ONCE = 100
_BEHIND = timedelta(minutes=1)


class Event(NamedTuple):
    """`cursor` is what delivering it changes. With no `data`, there is nothing to send."""

    at: datetime
    kind: str
    number: int
    data: Any
    cursor: Cursor


Send = Callable[[Event], Awaitable[None]]


def present_cursor(connection: sa.Connection) -> Cursor:
    """Outcomes are read before decisions, so that none is of a decision past the cursor."""
    point = budget.latest_balances(connection)
    cursor = {
        "alarm": alarms.last_alarm(connection),
        "budget": point.id if point else 0,
        "states": {key: each[1] for key, each in point.accounts.items()} if point else {},
        "outcome": outcomes.last_outcome(connection),
    }
    head = read_head(connection)
    return (
        cursor
        | {"revision": head.revision}
        | dict.fromkeys(("decision", "hold"), head.last_decision)
    )


def next_events(
    connection: sa.Connection, kinds: Sequence[EventKind], cursor: Cursor
) -> list[Event]:
    """Each kind in the order of its ids, and the kinds among each other by time.

    Alarms go first to a receiver that is behind, such as a chat that takes a message a second.
    """
    end = present_cursor(connection)
    runs = [
        list(_READERS[kind](connection, range(cursor[kind] + 1, end[kind] + 1), cursor))
        for kind in ORDER
        if kind in kinds and cursor[kind] < end[kind]
    ]
    merged = list(merge(*runs, key=lambda event: stamp(event.at)))
    oldest = next((event.at for event in merged if event.data is not None), now())
    if now() - oldest > _BEHIND and (urgent := [e for e in merged if e.kind == "alarm"]):
        return urgent
    # Past the end of a run that was cut short, its next event might be due first.
    cut = {id(run[-1]) for run in runs if run and run[-1].number < end[run[-1].kind]}
    return merged[: len(list(takewhile(lambda event: id(event) not in cut, merged))) + 1]


def _revisions(connection: sa.Connection, ids: range, _cursor: Cursor) -> Iterator[Event]:
    for found in list_revisions(connection, ids.start - 1, _AT_ONCE):
        if (number := found.revision) not in ids:
            return
        names = "revision", "author", "cause", "model", "policy", "result"
        data = {name: getattr(found, name) for name in names}
        data |= {"at": stamp(found.at), "notices": [], "stated": is_stated(connection, found)}
        yield Event(found.at, "revision", number, data, {"revision": number})


def _decisions(kind: EventKind) -> Callable[[sa.Connection, range, Cursor], Iterator[Event]]:
    def read(connection: sa.Connection, ids: range, _cursor: Cursor) -> Iterator[Event]:
        rows = search.find(connection, ids, _AT_ONCE, search.Filter(hold=kind == "hold" or None))
        for number, at, answer in rows:
            data = orjson.loads(document(number, stamp(at), answer))
            yield Event(at, kind, number, data, {kind: number})
        if len(rows) < _AT_ONCE:
            yield _nothing(kind, ids[-1], rows[-1].at if rows else None)

    return read


def _outcomes(connection: sa.Connection, ids: range, _cursor: Cursor) -> Iterator[Event]:
    found = outcomes.list_outcomes(connection, ids, _AT_ONCE)
    for each in found:
        yield Event(each.at, "outcome", each.id, outcome_document(each), {"outcome": each.id})
    if not found:
        yield _nothing("outcome", ids[-1])


def _alarms(connection: sa.Connection, ids: range, _cursor: Cursor) -> Iterator[Event]:
    for each in alarms.list_alarms(connection, ids, _AT_ONCE):
        data = {
            name: stamp(value) if isinstance(value, datetime) else value
            for name, value in vars(each).items()
            if name != "resume_after"
        }
        yield Event(each.at, "alarm", each.id, data, {"alarm": each.id})


def _budgets(connection: sa.Connection, ids: range, cursor: Cursor) -> Iterator[Event]:
    """One event for each change of a state, with the balances as they were then."""
    accounts, before = load_accounts(budget.read_budget(connection)), cursor["states"]
    confidence = read_revision(connection, read_head(connection).revision).policy["confidence"]
    for point in budget.balances_after(connection, ids.start - 1, _AT_ONCE):
        if point.id not in ids:
            return
        states = {key: state for key, (_, state) in point.accounts.items()}
        limits = [
            {"name": account.name, "says": account.says, "state": state, "balance": balance}
            | {"was": before.get(key, "normal"), "allowance": account.allowance(confidence)}
            for key, (balance, state) in point.accounts.items()
            if (account := accounts.get(key))
        ]
        data = {"after_decision": point.after_decision, "limits": limits}
        is_news = any(each["state"] != each["was"] for each in limits)
        moved = {"budget": point.id, "states": states}
        yield Event(point.at, "budget", point.id, data if is_news else None, moved)
        before = states


def _nothing(kind: EventKind, number: int, at: datetime | None = None) -> Event:
    """Moves the cursor past ids that hold no event."""
    return Event(at or datetime.fromtimestamp(0, UTC), kind, number, None, {kind: number})


_READERS = {
    "revision": _revisions,
    "decision": _decisions("decision"),
    "hold": _decisions("hold"),
    "outcome": _outcomes,
    "budget": _budgets,
    "alarm": _alarms,
}
