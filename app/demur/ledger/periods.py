"""A period of the log: which decisions it holds, their counts, and what else happened in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from demur.ledger.alarms import Alarm
from demur.ledger.head import read_head
from demur.ledger.outcomes import last_outcome
from demur.ledger.revisions import Revision
from demur.ledger.schema import alarms, decisions, head, outcomes, revisions
from demur.ledger.search import Filter, ids_after, narrow, revisions_between

# A decision's `classes` are cut out of its JSON, which is several times quicker than parsing it.
# Neither mark can occur inside a string, where a quote is escaped.
_BEFORE_CLASSES, _AFTER_CLASSES = b',"classes":[', b'],"rejected":'


@dataclass(frozen=True)
class Selection:
    """The decisions that a statement is about, as they stood after the outcome `last_outcome`.

    pruned  whether decisions that were wanted may have been deleted
    """

    wanted: Filter
    ledger: str
    ids: range
    last_outcome: int
    pruned: bool

    def among(self, ids: range) -> sa.ColumnElement[bool]:
        """The one condition by which a statement's queries choose their decisions."""
        return decisions.c.id.between(ids[0], ids[-1])


class Group(NamedTuple):
    """Decisions that are alike. `truth` is the latest outcome, and only of an audit."""

    revision: int
    classes: tuple[str, ...]
    audit: bool
    truth: str | None


def select_period(connection: sa.Connection, wanted: Filter) -> Selection:
    end, outcome = read_head(connection), last_outcome(connection)
    kept = ids_after(end, None)
    ids = narrow(connection, kept, wanted)
    pruned = end.last_pruned > 0 and ids.start == kept.start
    if pruned and wanted.since is not None:
        last_at = connection.scalar(sa.select(head.c.pruned_at))
        pruned = last_at is None or last_at >= wanted.since
    return Selection(wanted, end.ledger, ids, outcome, pruned)


def count_groups(
    connection: sa.Connection, selection: Selection, ids: range
) -> Iterator[tuple[Group, int]]:
    """How many of the selection's decisions among `ids` each group has."""
    latest = (
        sa.select(outcomes.c.truth)
        .where(outcomes.c.decision == decisions.c.id, outcomes.c.id <= selection.last_outcome)
        .order_by(outcomes.c.id.desc())
        .limit(1)
    )
    find = sa.func.instr if connection.dialect.name == "sqlite" else sa.func.pg_catalog.position
    start, stop = (
        find(decisions.c.answer, sa.literal(mark, sa.LargeBinary), type_=sa.Integer)
        for mark in (_BEFORE_CLASSES, _AFTER_CLASSES)
    )
    query = sa.select(
        decisions.c.revision,
        sa.func.substr(decisions.c.answer, start, stop - start).label("classes"),
        decisions.c.audit,
        sa.case((decisions.c.audit, latest.scalar_subquery())).label("found"),
        sa.func.count(),
    )
    grouped = query.where(selection.among(ids)).group_by(*map(sa.literal_column, "1234"))
    for revision, listed, audit, truth, count in connection.execute(grouped).all():
        classes = orjson.loads(b"[%s]" % listed[len(_BEFORE_CLASSES) :])
        yield Group(revision, tuple(classes), audit, truth), count


def classes_of(connection: sa.Connection, revision: Revision, ids: range) -> list[str] | None:
    """Its model's classes, from its first decision among `ids`. None if that was just pruned."""
    first = decisions.c.id == max(revision.after_decision + 1, ids.start)
    answer = connection.scalar(sa.select(decisions.c.answer).where(first))
    return None if answer is None else list(orjson.loads(answer)["probabilities"])


def times_of(connection: sa.Connection, selection: Selection) -> list[datetime]:
    """When its first and last decisions were made."""
    ends = decisions.c.id.in_([*selection.ids[:1], *selection.ids[-1:]])
    return sorted(connection.scalars(sa.select(decisions.c.at).where(ends)))


def revisions_during(
    connection: sa.Connection, selection: Selection
) -> list[sa.Row[*tuple[Any, ...]]]:
    """Every revision that was active at some time in the period, less its rule and its result."""
    number, at, wanted = revisions.c.revision, revisions.c.at, selection.wanted
    highest = sa.select(sa.func.coalesce(sa.func.max(number), 0))
    first = connection.scalar(highest.where(at <= wanted.since)) if wanted.since else 0
    last = connection.scalar(highest.where(at < wanted.until) if wanted.until else highest)
    ends = [first or 0, last or 0]
    if selection.ids:  # The replicas' clocks may differ, so the decisions have the last word.
        ends += revisions_between(connection, selection.ids)
    query = sa.select(*revisions.c["revision", "at", "author", "cause", "model", "policy"])
    return list(
        connection.execute(query.where(number.between(min(ends), max(ends))).order_by(number))
    )


def alarms_during(connection: sa.Connection, selection: Selection) -> list[Alarm]:
    """Every alarm that was open at some time in the period."""
    query, wanted = alarms.select().order_by(alarms.c.id), selection.wanted
    if wanted.until is not None:
        query = query.where(alarms.c.at < wanted.until)
    if wanted.since is not None:
        closed = alarms.c.acknowledged_at
        query = query.where(sa.or_(closed.is_(None), closed >= wanted.since))
    return [Alarm(*row) for row in connection.execute(query)]
