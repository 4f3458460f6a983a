"""Finds decisions, at a cost that depends on the size of the page and not on that of the log.

Times and revisions never decrease with id, so those filters are bisected into a range of ids and
need no index. The times are those at which decisions count: see falls.py.

Within the range, `ref` has an index. The other filters choose among the groups of (decision, hold,
audit, answered), each of which is one run of a second index, in id order. The table `contexts`
repeats each decision's group, so that the rare rejects of a busy press are one run as well.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import chain, product
from typing import Any

import sqlalchemy as sa

from demur.errors import CursorAhead, CursorPruned
from demur.ledger.falls import counted_at
from demur.ledger.head import Head, read_gaps, read_head
from demur.ledger.log.paging import lost_notices
from demur.ledger.log.reading import read_decisions
from demur.ledger.log.spellings import Spellings, find_spellings
from demur.ledger.schema import KINDS, contexts, decisions

Run = Mapping[str, str | bool]
"""A value for each column of an index but the id, in the index's order."""

_GROUPS: list[Run] = [
    {"decision": kind, "hold": hold, "audit": audit, "answered": answered}
    for kind in KINDS
    for hold, audit, answered in product((False, True), repeat=3)
    if hold or (kind == "label" and not audit)
]
_IDS_AT_ONCE = 256


@dataclass(frozen=True)
class Filter:
    """All that is not None must hold. `since` is inclusive, and `until` is not."""

    decision: str | None = None
    ref: str | None = None
    revision: int | None = None
    audit: bool | None = None
    pending: bool | None = None
    answered: bool | None = None
    since: datetime | None = None
    until: datetime | None = None
    context: Mapping[str, str] | None = None
    hold: bool | None = None

    def groups(self) -> list[Run]:
        return [
            group
            for group in _GROUPS
            if all(getattr(self, name) in (None, value) for name, value in group.items())
            and self.pending in (None, group["hold"] and not group["answered"])
        ]


EVERYTHING = Filter()


@dataclass(frozen=True)
class FoundDecisions:
    """Decisions as they were answered, and the cursor from which to go on."""

    documents: list[dict[str, Any]]
    next: int
    ledger: str
    notices: Sequence[str] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.documents or self.notices)


def page_forward(
    connection: sa.Connection, after: int | None, limit: int, wanted: Filter = EVERYTHING
) -> FoundDecisions:
    """Up to `limit` decisions with ids above `after`, rising. None starts at the oldest."""
    end = read_head(connection)
    ids = narrow(connection, ids_after(end, after), wanted)
    found = find_ids(connection, ids, limit, wanted)
    documents = list(read_decisions(connection, found, "document").document)
    if after is not None and after < end.last_decision:
        ids_after(read_head(connection), after)  # Raises if pruned during this read.
    last = found[-1] if len(found) == limit else end.last_decision
    return FoundDecisions(documents, last, end.ledger, lost_notices(end.gaps, after))


def page_back(
    connection: sa.Connection, before: int | None, limit: int, wanted: Filter = EVERYTHING
) -> FoundDecisions:
    """Up to `limit` decisions with ids below `before`, falling. None starts at the newest."""
    end = read_head(connection)
    kept = ids_after(end, None)
    ids = narrow(connection, range(kept.start, min(before or kept.stop, kept.stop)), wanted)
    found = find_ids(connection, ids, limit, wanted, falling=True)
    documents = list(read_decisions(connection, found, "document").document[::-1])
    return FoundDecisions(documents, found[-1] if len(found) == limit else kept.start, end.ledger)


def ids_after(end: Head, after: int | None) -> range:
    """The ids that follow a cursor. One that lies outside the log is refused."""
    if after is None:
        after = end.last_pruned
    if after > end.last_decision:
        raise CursorAhead(
            f"The cursor {after} is past the last decision, {end.last_decision}. The database "
            "may have been replaced or restored: go on from an earlier id, or from after=latest.",
            latest=end.last_decision,
            ledger=end.ledger,
        )
    if after < end.last_pruned:
        raise CursorPruned(
            f"Decisions up to {end.last_pruned} have been pruned, so some after {after} are gone. "
            f"Go on from after={end.last_pruned}.",
            oldest=end.last_pruned + 1,
        )
    return end.gaps.trim(range(after + 1, end.last_decision + 1))


def narrow(connection: sa.Connection, ids: range, wanted: Filter) -> range:
    """The range within `ids` that has the wanted times and revision."""
    if (wanted.since, wanted.until, wanted.revision) == (None, None, None):
        return ids
    end = read_head(connection)
    places = range(end.gaps.place(ids.start - 1) + 1, end.gaps.place(ids.stop - 1) + 1)
    count_below = partial(_count_below, connection, end)
    if wanted.since is not None:
        places = places[count_below(places, decisions.c.at, wanted.since) :]
    if wanted.until is not None:
        places = places[: count_below(places, decisions.c.at, wanted.until)]
    if wanted.revision is not None:
        places = places[count_below(places, decisions.c.revision, wanted.revision) :]
        places = places[: count_below(places, decisions.c.revision, wanted.revision + 1)]
    first = end.gaps.at(places.start)
    return range(first, end.gaps.at(places[-1]) + 1 if places else first)


def find_ids(
    connection: sa.Connection,
    ids: range,
    limit: int,
    wanted: Filter = EVERYTHING,
    *,
    falling: bool = False,
) -> list[int]:
    """The first `limit` of `ids`, which `narrow` has cut down, that pass the filter."""
    groups = wanted.groups()
    if not ids or not groups:
        return []
    spellings = find_spellings(connection, wanted.context or {})
    scan = _Scan(connection, ids, limit, falling)
    if wanted.ref is not None:
        # A CASE hides the groups from the planner, so that it uses the index on `ref`.
        cases = ((_has_values(decisions, group), 1) for group in groups)
        passes = (sa.case(*cases, else_=0) == 1) & _has_context(decisions.c.id, spellings)
        return scan.runs(decisions, [{"ref": wanted.ref.strip()}], passes)
    if spellings:
        return _find_in_context(scan, spellings, groups)
    return scan.runs(decisions, [{}] if groups == _GROUPS else groups)


def count_found(connection: sa.Connection, wanted: Filter, most: int) -> int:
    """How many decisions are in the filter's groups, counted in the index up to `most` in each."""
    runs = (sa.select(decisions.c.id).where(_has_values(decisions, run)) for run in wanted.groups())
    counts = (sa.select(sa.func.count()).select_from(run.limit(most).subquery()) for run in runs)
    return sum(connection.execute(count).scalar_one() for count in counts)


def list_context_names(connection: sa.Connection, limit: int) -> list[str]:
    """The first names that any decision in the log has, by one look at the index for each."""
    name, names = contexts.c.name, [""]
    following = sa.select(name).where(name > sa.bindparam("last")).order_by(name).limit(1)
    while len(names) <= limit and (found := connection.scalar(following, {"last": names[-1]})):
        names.append(found)
    return names[1:]


def revisions_between(connection: sa.Connection, ids: range) -> tuple[int, int]:
    """The first and the last revision that decided any of `ids`, or zeros if none did."""
    ids = read_gaps(connection).trim(ids)
    ends = decisions.c.id.in_([ids[0], ids[-1]] if ids else [])
    found = connection.scalars(sa.select(decisions.c.revision).where(ends)).all()
    return min(found, default=0), max(found, default=0)


def _count_below(
    connection: sa.Connection, end: Head, places: range, column: sa.Column[Any], bound: Any
) -> int:
    """How many decisions at `places` have less than `bound` in a column that never decreases."""
    query = sa.select(column).where(decisions.c.id == sa.bindparam("number"))

    def reaches(place: int) -> bool:
        value = connection.scalar(query, {"number": (number := end.gaps.at(place))})
        if isinstance(value, datetime):
            value = counted_at(end.falls, number, value)
        return value is not None and value >= bound  # None if it has just been pruned.

    return bisect_left(places, True, key=reaches)


@dataclass(frozen=True)
class _Scan:
    """Looks for the first `limit` of `ids` in some runs of an index."""

    connection: sa.Connection
    ids: range
    limit: int
    falling: bool

    def runs(
        self, table: sa.Table, runs: Iterable[Run], *more: sa.ColumnElement[bool]
    ) -> list[int]:
        queries = [self._run(table, run).where(*more).subquery().select() for run in runs]
        return self.first(self.connection.scalars(sa.union_all(*queries)))

    def first(self, found: Iterable[int]) -> list[int]:
        return sorted(set(found), reverse=self.falling)[: self.limit]

    def _run(self, table: sa.Table, run: Run) -> sa.Select[int]:
        """In an order that only the index can give.

        With `= value`, PostgreSQL drops a column from ORDER BY and may scan the primary key,
        assuming that the value is spread evenly. `IN (value, value)` keeps it on the index.
        """
        number, direction = table.c.id, sa.desc if self.falling else sa.asc
        chosen = (
            table.c[name] == value if place else table.c[name].in_([value, value])
            for place, (name, value) in enumerate(run.items())
        )
        query = sa.select(number).where(number.between(self.ids[0], self.ids[-1]), *chosen)
        return query.order_by(*map(direction, table.c[(*run, "id")])).limit(self.limit)


def _has_values(table: sa.Table, run: Run) -> sa.ColumnElement[bool]:
    return sa.and_(*(table.c[name] == value for name, value in run.items()))


def _has_context(number: sa.Column[int], wanted: Sequence[Spellings]) -> sa.ColumnElement[bool]:
    """Whether the decision with that id has all these values, by a look at the primary key."""

    def value(name: str) -> sa.ScalarSelect[str]:
        other = contexts.alias().c
        return (
            sa.select(other.value).where(other.id == number, other.name == name).scalar_subquery()
        )

    each = (sa.or_(*(value(name).in_(texts) for name, texts in one.items())) for one in wanted)
    return sa.and_(sa.true(), *each)


def _find_in_context(whole: _Scan, wanted: Sequence[Spellings], groups: list[Run]) -> list[int]:
    """Those that are in one of the groups and have every wanted value.

    With several values, each round takes the next ids of the one that is rarest there, and checks
    them for the others. So the work is bounded by the rarest value's count.
    """
    if len(wanted) == 1:
        return _with_value(whole, wanted[0], groups)
    found: list[int] = []
    scan, number = replace(whole, limit=_IDS_AT_ONCE), contexts.c.id
    while scan.ids and len(found) < whole.limit:
        runs = [_with_value(scan, spellings, groups) for spellings in wanted]
        if not all(runs):
            break
        rarest = min(runs, key=lambda run: (len(run), run[-1] if scan.falling else -run[-1]))
        query = sa.select(number).where(number.in_(rarest), _has_context(number, wanted))
        found += scan.first(scan.connection.scalars(query))
        if len(rarest) < scan.limit:
            break
        before, after = range(scan.ids.start, rarest[-1]), range(rarest[-1] + 1, scan.ids.stop)
        scan = replace(scan, ids=before if scan.falling else after)
    return found[: whole.limit]


def _with_value(scan: _Scan, spellings: Spellings, groups: list[Run]) -> list[int]:
    spelt = ({"name": name, "value": value} for name, each in spellings.items() for value in each)
    found = (scan.runs(contexts, [{**pair, **group} for group in groups]) for pair in spelt)
    return scan.first(chain.from_iterable(found))
