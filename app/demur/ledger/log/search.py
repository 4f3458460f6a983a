"""Finds decisions, at a cost that depends on the size of the page and not on that of the log.

Times and revisions never decrease with id, so those filters are bisected into a range of ids and
need no index. The times are those at which decisions count: see falls.py.

Within the range, `ref` has an index. The other filters choose among the groups of (decision, audit,
answered), each of which is one run of a second index, in id order. A context has runs of its own,
in contexts.py.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import product
from typing import Any

import sqlalchemy as sa

from demur.errors import CursorAhead, CursorPruned
from demur.ledger.falls import counted_at
from demur.ledger.head import Head, read_gaps, read_head
from demur.ledger.log.contexts import find_in_context, has_context
from demur.ledger.log.decisions import document
from demur.ledger.log.kinds import KINDS, RETESTS, answer_of, is_held
from demur.ledger.log.paging import lost_notices
from demur.ledger.log.spellings import find_spellings
from demur.ledger.schema import decisions
from demur.ledger.times import stamp

_GROUPS = [
    (kind, audit, answered)
    for kind, audit, answered in product(KINDS, (False, True), (False, True))
    if not (audit and kind in RETESTS)
]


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

    def groups(self) -> list[tuple[str, bool, bool]]:
        return [
            (decision, audit, answered)
            for decision, audit, answered in _GROUPS
            if self.decision in (None, answer_of(decision))
            and self.audit in (None, audit)
            and self.answered in (None, answered)
            and self.hold in (None, is_held(decision, audit))
            and self.pending in (None, is_held(decision, audit) and not answered)
        ]


EVERYTHING = Filter()


@dataclass(frozen=True)
class Page:
    """Decisions as JSON, and the cursor from which to go on."""

    documents: list[bytes]
    next: int
    ledger: str
    notices: Sequence[str] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.documents or self.notices)


def page_forward(
    connection: sa.Connection, after: int | None, limit: int, wanted: Filter = EVERYTHING
) -> Page:
    """Up to `limit` decisions with ids above `after`, rising. None starts at the oldest."""
    end = read_head(connection)
    ids = narrow(connection, ids_after(end, after), wanted)
    rows = find(connection, ids, limit, wanted)
    if after is not None and after < end.last_decision:
        ids_after(read_head(connection), after)  # Raises if pruned during this read.
    last = rows[-1].id if len(rows) == limit else end.last_decision
    return Page(_documents(rows), last, end.ledger, lost_notices(end.gaps, after))


def page_back(
    connection: sa.Connection, before: int | None, limit: int, wanted: Filter = EVERYTHING
) -> Page:
    """Up to `limit` decisions with ids below `before`, falling. None starts at the newest."""
    end = read_head(connection)
    kept = ids_after(end, None)
    ids = narrow(connection, range(kept.start, min(before or kept.stop, kept.stop)), wanted)
    rows = find(connection, ids, limit, wanted, falling=True)
    return Page(_documents(rows), rows[-1].id if len(rows) == limit else kept.start, end.ledger)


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


def find(
    connection: sa.Connection,
    ids: range,
    limit: int,
    wanted: Filter,
    *,
    falling: bool = False,
    features: bool = False,
) -> list[sa.Row[*tuple[Any, ...]]]:
    """The first `limit` rows among `ids`, which `narrow` has cut down, that pass the filter."""
    if not ids:
        return []
    number = decisions.c.id
    query = sa.select(number, decisions.c.at, decisions.c.answer)
    if features:
        query = query.add_columns(decisions.c.features)
    if wanted.ref is None and not wanted.context and wanted.groups() == _GROUPS:
        query = query.where(number.between(ids[0], ids[-1]))
    else:
        query = query.where(number.in_(find_ids(connection, ids, limit, wanted, falling=falling)))
    order = number.desc() if falling else number
    return list(connection.execute(query.order_by(order).limit(limit)))


def find_ids(
    connection: sa.Connection,
    ids: range,
    limit: int,
    wanted: Filter = EVERYTHING,
    *,
    falling: bool = False,
) -> list[int]:
    """The ids of what `find` finds, from the indexes alone."""
    groups = wanted.groups()
    if not ids or not groups:
        return []
    if wanted.context and wanted.ref is None:
        return find_in_context(connection, ids, limit, wanted.context, groups, falling=falling)
    number = decisions.c.id
    direction = sa.desc if falling else sa.asc
    within = number.between(ids[0], ids[-1])

    def run(column: sa.Column[str], value: str, *more: sa.Column[bool]) -> sa.Select[int]:
        """The ids with `value` in `column`, in an order that only its index can give.

        With `= value`, PostgreSQL drops the column from ORDER BY and may scan the primary key,
        assuming that the value is spread evenly. `IN (value, value)` keeps it on the index.
        """
        chosen = sa.select(number).where(within, column.in_([value, value]))
        order: list[sa.ColumnElement[Any]] = [column, *more, number]
        return chosen.order_by(*map(direction, order)).limit(limit)

    decision, audit, answered = decisions.c.decision, decisions.c.audit, decisions.c.answered
    if wanted.ref is None:
        runs = [
            run(decision, d, audit, answered).where(audit == a, answered == o) for d, a, o in groups
        ]
    else:
        # A CASE hides the groups from the planner, so that it uses the index on `ref`.
        cases = (((decision == d) & (audit == a) & (answered == o), 1) for d, a, o in groups)
        spellings = find_spellings(connection, wanted.context or {})
        passes = (sa.case(*cases, else_=0) == 1) & has_context(number, spellings)
        refs = {wanted.ref.strip(), wanted.ref}  # Earlier releases kept the outer spaces.
        runs = [run(decisions.c.ref, ref).where(passes) for ref in refs]
    found = connection.scalars(sa.union_all(*(each.subquery().select() for each in runs)))
    return sorted(found, reverse=falling)[:limit]


def count_found(connection: sa.Connection, wanted: Filter, most: int) -> int:
    """How many decisions are in the filter's groups, counted in the index up to `most` in each."""
    group = sa.tuple_(*decisions.c["decision", "audit", "answered"])
    runs = (sa.select(decisions.c.id).where(group == each) for each in wanted.groups())
    counts = (sa.select(sa.func.count()).select_from(run.limit(most).subquery()) for run in runs)
    return sum(connection.execute(count).scalar_one() for count in counts)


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


def _documents(rows: list[sa.Row[*tuple[Any, ...]]]) -> list[bytes]:
    return [document(number, stamp(at), answer) for number, at, answer in rows]
