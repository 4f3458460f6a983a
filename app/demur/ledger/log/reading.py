"""Reads decisions from the log, as arrays. Nothing else knows how they are stored."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import orjson
import sqlalchemy as sa
from numpy.typing import NDArray

from demur.arrays import Bools, Floats, Ints
from demur.ledger.control.revisions import read_revision
from demur.ledger.control.steps import read_step
from demur.ledger.log.decisions import absent_decision as absent_decision
from demur.ledger.log.kinds import ANSWERS, RETESTS
from demur.ledger.log.outcomes import in_chunks
from demur.ledger.schema import MAX_ID, decisions, outcomes
from demur.ledger.times import from_milliseconds, stamp

Extra = Literal["features", "context", "probabilities", "scores", "truth", "document"]
Objects = NDArray[np.object_]

_LEADING_SCORES = 4  # Those before the posterior: see deciding/rule_inputs.py.
_unread: Callable[[], Any] = partial(np.empty, 0)


@dataclass(frozen=True)
class DecisionRows:
    """n logged decisions, by rising id. An extra that was not asked for is empty.

    at         in ms since 1970
    kind       0 for a label, 1 for a subset and 2 for a reject, as the rules number them
    answer     a place in `answers`, each of which is some classes, sorted by name
    hold       it was not to ship. `reason` says why, for a reject and for the line's own holds
    retest     it was held as a retest. That is no new part, and counts in no rate
    retest_of  an earlier decision on its part, or 0
    answered   it has left the review queue, or would have: see `stop_waiting`
    ref        without its outer spaces

    features       a dict of the values as they were sent
    context        a dict, or None
    probabilities  (n, N) by `classes`. A class that a row's model lacked has 0
    scores         (n, 4 + N) as `RuleInputs.table` gives them, likewise. NaN from demur 0.1
    truth          the class in its latest outcome, or None. `outcome` is that one's id, or 0
    document       the decision as it was answered, as a dict
    """

    answers: Sequence[tuple[str, ...]]
    classes: tuple[str, ...]
    classes_of: Mapping[str, tuple[str, ...]]  # By model.
    id: Ints
    at: Ints
    revision: Ints
    step: Ints
    model: Objects
    kind: Ints
    answer: Ints
    reason: Objects
    hold: Bools
    retest: Bools
    retest_of: Ints
    reworked: Bools
    audit: Bools
    audit_probability: Floats
    answered: Bools
    ref: Objects
    features: Objects = field(default_factory=_unread)
    context: Objects = field(default_factory=_unread)
    probabilities: Floats = field(default_factory=_unread)
    scores: Floats = field(default_factory=_unread)
    truth: Objects = field(default_factory=_unread)
    outcome: Ints = field(default_factory=_unread)
    document: Objects = field(default_factory=_unread)

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, rows: Bools | Ints | slice) -> Self:
        taken: dict[str, Any] = {
            name: column[rows]
            for name, column in vars(self).items()
            if isinstance(column, np.ndarray) and len(column)
        }
        return replace(self, **taken)

    def time(self, row: int) -> datetime:
        return from_milliseconds(int(self.at[row]))


def read_decisions(
    connection: sa.Connection,
    ids: Collection[int],
    *extras: Extra,
    as_of: int = MAX_ID,
    classes: Sequence[str] | None = None,
) -> DecisionRows:
    """Those of the decisions that are in the log. A range may span gaps and pruned ids.

    as_of    the id of the last outcome that `truth` knows of
    classes  the columns of `probabilities` and `scores`. By default, those of any row's model
    """
    number = decisions.c.id
    query = decisions.select().order_by(number)
    rows = [row for some in _among(number, ids) for row in connection.execute(query.where(some))]
    shown = [{"id": row.id, "at": stamp(row.at)} | orjson.loads(row.answer) for row in rows]
    classes_of = {each["model"]: tuple(each["probabilities"]) for each in shown}
    if classes is None:
        classes = list(dict.fromkeys(name for each in classes_of.values() for name in each))
    shares: dict[tuple[int, int], float] = {}
    for each in shown:
        if "audit_probability" not in each:
            revision, step = key = each["revision"], each.get("step", 0)
            if key not in shares:
                holds = any(one["holds"] for one in read_step(connection, step).get("broken", ()))
                shares[key] = 1.0 if holds else read_revision(connection, revision).policy["audit"]
            each["audit_probability"] = shares[key]
    answers: dict[tuple[str, ...], int] = {}
    codes = [answers.setdefault(tuple(sorted(each["classes"])), len(answers)) for each in shown]
    more: dict[str, Any] = {}
    if "features" in extras:
        more["features"] = _objects([orjson.loads(row.features) for row in rows])
    if "context" in extras:
        more["context"] = _objects([each.get("context") for each in shown])
    if "document" in extras:
        more["document"] = _objects(shown)
    if "probabilities" in extras:
        table = [[each["probabilities"].get(name, 0.0) for name in classes] for each in shown]
        more["probabilities"] = np.array(table).reshape(len(rows), len(classes))
    if "scores" in extras:
        scores = more["scores"] = np.full((len(rows), _LEADING_SCORES + len(classes)), np.nan)
        for place, (row, each) in enumerate(zip(rows, shown, strict=True)):
            if row.scores:
                own = np.frombuffer(row.scores, "<f8").tolist()
                named = dict(zip(each["probabilities"], own[_LEADING_SCORES:], strict=True))
                scores[place] = own[:_LEADING_SCORES] + [named.get(name, 0.0) for name in classes]
    numbers = np.array([row.id for row in rows], np.int64)
    if "truth" in extras:
        more["truth"], more["outcome"] = _latest_outcomes(connection, ids, numbers, as_of)
    return DecisionRows(
        list(answers),
        tuple(classes),
        classes_of,
        numbers,
        np.array([round(row.at.timestamp() * 1000) for row in rows], np.int64),
        np.array([row.revision for row in rows], np.int64),
        np.array([each.get("step", 0) for each in shown], np.int64),
        _objects([each["model"] for each in shown]),
        np.array([ANSWERS.index(each["decision"]) for each in shown], np.int64),
        np.array(codes, np.int64),
        _objects([each["reason"] for each in shown]),
        np.array([row.audit or row.decision != "label" for row in rows], bool),
        np.array([row.decision in RETESTS for row in rows], bool),
        np.array([each.get("retest_of", 0) for each in shown], np.int64),
        np.array([each.get("reworked", False) for each in shown], bool),
        np.array([row.audit for row in rows], bool),
        np.array([each["audit_probability"] for each in shown], np.float64),
        np.array([row.answered for row in rows], bool),
        _objects([row.ref for row in rows]),
        **more,
    )


def read_decision(connection: sa.Connection, number: int, *extras: Extra) -> DecisionRows:
    """One decision, which must be in the log."""
    if rows := read_decisions(connection, [number], *extras):
        return rows
    raise absent_decision(connection, number)


def _among(number: sa.Column[int], ids: Collection[int]) -> Iterator[sa.ColumnElement[bool]]:
    """Conditions that choose the ids between them, rising."""
    if isinstance(ids, range):
        yield number.between(ids.start, ids.stop - 1)
        return
    for some in in_chunks(set(map(int, ids))):
        is_run = some[-1] - some[0] < len(some)
        yield number.between(some[0], some[-1]) if is_run else number.in_(some)


def _latest_outcomes(
    connection: sa.Connection, ids: Collection[int], numbers: Ints, as_of: int
) -> tuple[Objects, Ints]:
    row = outcomes.c
    query = sa.select(row.decision, row.truth, row.id).order_by(row.decision, row.id)
    latest = {
        decision: (truth, outcome)
        for some in _among(row.decision, ids)
        for decision, truth, outcome in connection.execute(query.where(some)).all()
        if outcome <= as_of  # In SQL, this would draw the planner away from the index.
    }
    truths, found = np.full(len(numbers), None, object), np.zeros(len(numbers), np.int64)
    for place in np.flatnonzero(np.isin(numbers, list(latest))).tolist():
        truths[place], found[place] = latest[int(numbers[place])]
    return truths, found


def _objects(values: Sequence[Any]) -> Objects:
    return np.fromiter(values, object, len(values))
