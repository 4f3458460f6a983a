"""The index of the decisions' contexts, with a row for each name in each.

A row repeats its decision's group, so that the rare rejects of a busy press are one run of the
index, as they are for the whole log in search.py.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain

import sqlalchemy as sa

from demur.ledger.log.spellings import Spellings, find_spellings
from demur.ledger.schema import contexts

Group = tuple[str, bool, bool]
"""A decision's kind, whether it is an audit, and whether it has an outcome."""
Row = tuple[int, str, str, str, bool]

_INSERT = "INSERT INTO contexts (id, name, value, decision, audit)"
_POSTGRESQL_INSERT = f"""{_INSERT}
    SELECT * FROM unnest(%b::bigint[], %b::text[], %b::text[], %b::text[], %b::boolean[])
"""
_SQLITE_ROWS_AT_ONCE = 128
_IDS_AT_ONCE = 256


def add_contexts(connection: sa.Connection, rows: Sequence[Row]) -> None:
    """These are the driver's own statements, for the reasons given in decisions.py."""
    if connection.dialect.name != "sqlite":
        connection.exec_driver_sql(_POSTGRESQL_INSERT, tuple(map(list, zip(*rows, strict=True))))
        return
    for start in range(0, len(rows), _SQLITE_ROWS_AT_ONCE):
        some = rows[start : start + _SQLITE_ROWS_AT_ONCE]
        values = ", ".join(["(?, ?, ?, ?, ?)"] * len(some))
        connection.exec_driver_sql(f"{_INSERT} VALUES {values}", tuple(chain(*some)))


def list_names(connection: sa.Connection, limit: int) -> list[str]:
    """The first names that any decision in the log has, by one look at the index for each."""
    name, names = contexts.c.name, [""]
    following = sa.select(name).where(name > sa.bindparam("last")).order_by(name).limit(1)
    while len(names) <= limit and (found := connection.scalar(following, {"last": names[-1]})):
        names.append(found)
    return names[1:]


def read_contexts(
    connection: sa.Connection, numbers: Sequence[int], names: Collection[str]
) -> dict[int, dict[str, str]]:
    """By id, the values that these decisions have under these names. The ids must rise."""
    row, found = contexts.c, dict[int, dict[str, str]]()
    query = sa.select(row.id, row.name, row.value)
    size = len(numbers) if isinstance(numbers, range) else _IDS_AT_ONCE
    for start in range(0, len(numbers) if names else 0, max(size, 1)):
        some = numbers[start : start + size]
        is_run = some[-1] - some[0] < len(some)
        wanted = row.id.between(some[0], some[-1]) if is_run else row.id.in_(some)
        for number, name, value in connection.execute(query.where(wanted)):
            if name in names:  # In SQL, this would draw the planner away from the primary key.
                found.setdefault(number, {})[name] = value
    return found


def value_in_context(number: sa.ColumnElement[int], name: str) -> sa.ScalarSelect[str]:
    other = contexts.alias()
    found = sa.select(other.c.value).where(other.c.id == number, other.c.name == name)
    return found.scalar_subquery()


def has_context(
    number: sa.ColumnElement[int], wanted: Sequence[Spellings]
) -> sa.ColumnElement[bool]:
    """Whether the decision with that id has all these values, by a look at the primary key."""
    values = (
        sa.or_(*(value_in_context(number, name).in_(texts) for name, texts in each.items()))
        for each in wanted
    )
    return sa.and_(sa.true(), *values)


def find_in_context(
    connection: sa.Connection,
    ids: range,
    limit: int,
    wanted: Mapping[str, str],
    groups: Collection[Group],
    *,
    falling: bool,
) -> list[int]:
    """The first `limit` of `ids` that are in one of the groups and have every wanted value.

    With several values, each round takes the next ids of the one that is rarest there, and checks
    them for the others. So the work is bounded by the rarest value's count.
    """
    found: list[int] = []
    spellings = find_spellings(connection, wanted)
    step = limit if len(wanted) == 1 else _IDS_AT_ONCE
    while ids and len(found) < limit:
        runs = [_next_ids(connection, ids, step, each, groups, falling) for each in spellings]
        if len(runs) == 1 or not all(runs):
            return found + min(runs, key=len)
        rarest = min(runs, key=lambda run: (len(run), run[-1] if falling else -run[-1]))
        number = contexts.c.id
        query = sa.select(number).where(number.in_(rarest), has_context(number, spellings))
        found += sorted(connection.scalars(query.distinct()), reverse=falling)
        if len(rarest) < step:
            break
        ids = range(ids.start, rarest[-1]) if falling else range(rarest[-1] + 1, ids.stop)
    return found[:limit]


def _next_ids(
    connection: sa.Connection,
    ids: range,
    limit: int,
    spellings: Spellings,
    groups: Collection[Group],
    falling: bool,
) -> list[int]:
    found = {
        number
        for name, values in spellings.items()
        for value in values
        for number in _next_spelt(connection, ids, limit, name, value, groups, falling)
    }
    return sorted(found, reverse=falling)[:limit]


def _next_spelt(
    connection: sa.Connection,
    ids: range,
    limit: int,
    name: str,
    value: str,
    groups: Collection[Group],
    falling: bool,
) -> list[int]:
    row, direction = contexts.c, sa.desc if falling else sa.asc
    # `IN (value, value)` keeps PostgreSQL off the primary key: see `run` in search.py.
    order = map(direction, (row.name, row.value, row.decision, row.audit, row.answered, row.id))
    chosen = sa.select(row.id).where(row.name.in_([name, name]), row.value == value)
    chosen = chosen.where(row.id.between(ids[0], ids[-1])).order_by(*order).limit(limit)
    runs = (
        chosen.where(row.decision == d, row.audit == a, row.answered == o) for d, a, o in groups
    )
    found = connection.scalars(sa.union_all(*(each.subquery().select() for each in runs)))
    return sorted(found, reverse=falling)[:limit]
