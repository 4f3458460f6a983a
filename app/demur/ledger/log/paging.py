"""Pages of the outcomes and of the alarms, by cursors like those of the decisions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import sqlalchemy as sa

from demur.errors import CursorAhead, CursorPruned
from demur.ledger.gaps import Gaps
from demur.ledger.head import read_gaps
from demur.ledger.schema import head, outcomes


class _Numbered(Protocol):
    @property
    def id(self) -> int: ...


T_co = TypeVar("T_co", bound=_Numbered, covariant=True)


class _Lister(Protocol[T_co]):
    def __call__(
        self, connection: sa.Connection, ids: range, limit: int, *, falling: bool
    ) -> Sequence[T_co]: ...


@dataclass(frozen=True)
class Page(Generic[T_co]):
    entries: Sequence[T_co]
    next: int
    notices: Sequence[str] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.entries or self.notices)


@dataclass(frozen=True)
class Pager(Generic[T_co]):
    """`end` gives the log's last id, and `find` the entries among some ids.

    `check` refuses a cursor, or gives the notices for it.
    """

    end: Callable[[sa.Connection], int]
    find: _Lister[T_co]
    limit: int
    check: Callable[[sa.Connection, int], list[str]] | None = None

    def forward(self, connection: sa.Connection, after: int | None) -> Page[T_co]:
        end = self.end(connection)
        if after is not None and after > end:
            raise CursorAhead(
                f"The cursor {after} is past the last id, {end}. The database may have been "
                "replaced or restored: go on from an earlier id, or from after=latest.",
                latest=end,
            )
        found = self.find(connection, range((after or 0) + 1, end + 1), self.limit, falling=False)
        # After the read, which a prune may have overtaken.
        notices = self.check(connection, after) if self.check and after is not None else []
        return Page(found, found[-1].id if len(found) == self.limit else end, notices)

    def back(self, connection: sa.Connection, before: int | None) -> Page[T_co]:
        stop = self.end(connection) + 1 if before is None else before
        found = self.find(connection, range(1, stop), self.limit, falling=True)
        return Page(found, found[-1].id if len(found) == self.limit else 1)


def lost_notices(gaps: Gaps, after: int | None) -> list[str]:
    """For a poller that has read what a restore has undone. It goes on, and misses nothing."""
    return [
        f"The database was restored from a copy, so it no longer holds the ids {gap.start} to "
        f"{after}. No id is used again: they go on from {gap.stop}."
        for gap in gaps.skipped
        if after is not None and gap.start <= after < gap[-1]
    ]


def check_outcome_cursor(connection: sa.Connection, after: int) -> list[str]:
    """A prune deletes outcomes in the order of their ids, so the oldest tells what is gone."""
    gaps = read_gaps(connection, "outcomes")
    oldest = sa.select(sa.func.min(outcomes.c.id)).scalar_subquery()
    first = connection.execute(sa.select(sa.func.coalesce(oldest, head.c.last_outcome + 1))).one()[
        0
    ]
    if gaps.count(range(after + 1, first)):
        raise CursorPruned(
            f"Outcomes up to {first - 1} have been pruned, so some after {after} are gone. "
            f"Go on from after={first - 1}.",
            oldest=first,
        )
    return lost_notices(gaps, after)
