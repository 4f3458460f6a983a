"""Reads decisions from the log, as arrays. Nothing else knows how they are stored."""

import math
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, partial
from itertools import compress
from typing import Any, Literal, Self, TypeVar

import numpy as np
import sqlalchemy as sa
from msgspec.msgpack import decode as unpack
from numpy.typing import NDArray

from demur.arrays import Bools, Floats, Ints
from demur.errors import NotFound
from demur.ledger.head import read_head
from demur.ledger.log.decisions import STORED_FLOAT, Layout
from demur.ledger.log.outcomes import in_chunks
from demur.ledger.schema import KINDS, MAX_ID, decisions, layouts, outcomes
from demur.ledger.times import from_milliseconds
from demur.shapes import stamp

Extra = Literal["features", "context", "probabilities", "scores", "truth", "document"]
Objects = NDArray[np.object_]
T = TypeVar("T", bound=Hashable)

_LEADING_SCORES = 4  # Those before the posterior: see deciding/rule_inputs.py.
# The columns that are arrays as they stand.
_PLAIN = {
    **dict.fromkeys(("id", "at", "revision", "step", "retest_of"), np.int64),
    **dict.fromkeys(("hold", "retest", "reworked", "audit", "answered"), bool),
    **dict.fromkeys(("reason", "ref"), object),
    "audit_probability": np.float64,
}
_ALWAYS = (*_PLAIN, "layout", "decision", "classes")
_NEEDED: dict[Extra, tuple[str, ...]] = {
    "features": ("features",),
    "context": ("notes",),
    "probabilities": ("scores",),
    "scores": ("scores",),
    "truth": (),
    "document": ("notes", "scores"),
}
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
    stored = _fetch(connection, ids, extras)
    found: dict[str, Any] = {
        name: np.fromiter(stored[name], kind, len(stored[name])) for name, kind in _PLAIN.items()
    }
    numbers, which = _distinct(stored["layout"])
    used = _read_layouts(connection, numbers)
    if classes is None:
        classes = list(dict.fromkeys(name for each in used for name in each.classes))
    kinds, kind = _distinct(stored["decision"])
    listed, listing = _distinct(stored["classes"])
    answers, answer = _distinct([tuple(sorted(unpack(each))) for each in listed])
    if "features" in extras:
        pairs = zip(which.tolist(), stored["features"], strict=True)
        found["features"] = _objects([used[at].unpack_features(packed) for at, packed in pairs])
    if "context" in extras:
        found["context"] = _objects([unpack(notes)[1] for notes in stored["notes"]])
    if "probabilities" in extras or "scores" in extras:
        found["probabilities"], found["scores"] = _by_class(stored["scores"], used, which, classes)
    if "truth" in extras:
        found["truth"], found["outcome"] = _latest_outcomes(connection, ids, found["id"], as_of)
    if "document" in extras:
        rows = (dict(zip(stored, row, strict=True)) for row in zip(*stored.values(), strict=True))
        found["document"] = _objects(list(map(_document, rows, _objects(used)[which])))
    return DecisionRows(
        answers,
        tuple(classes),
        {each.model: tuple(each.classes) for each in used},
        model=_objects([each.model for each in used])[which],
        kind=np.array([KINDS.index(each) for each in kinds], np.int64)[kind],
        answer=answer[listing],
        **found,
    )


def read_decision(connection: sa.Connection, number: int, *extras: Extra) -> DecisionRows:
    """One decision, which must be in the log."""
    if rows := read_decisions(connection, [number], *extras):
        return rows
    raise absent_decision(connection, number)


def audit_floor(connection: sa.Connection, ids: range) -> tuple[float, int]:
    """The lowest chance above 0 that a part had of an audit, or else 1; and how many had none."""
    chance = decisions.c.audit_probability
    query = sa.select(sa.func.min(chance).filter(chance > 0), sa.func.count().filter(chance == 0))
    parts = decisions.c.id.between(ids.start, ids.stop - 1) & ~decisions.c.retest
    floor, never_drawn = connection.execute(query.where(parts)).one()
    return floor or 1.0, never_drawn


def absent_decision(connection: sa.Connection, number: int) -> NotFound:
    """Says why a decision is not in the log."""
    end = read_head(connection)
    if number in end.gaps:
        return NotFound(
            f"There is no decision {number}. The database was restored from a copy, and any "
            "decision with that id was lost. Send the part again."
        )
    if 0 < number <= end.last_pruned:
        return NotFound(f"Decision {number} has been pruned, as have all up to {end.last_pruned}.")
    return NotFound(f"There is no decision {number}.")


def _fetch(
    connection: sa.Connection, ids: Collection[int], extras: Sequence[Extra]
) -> dict[str, Sequence[Any]]:
    """By name, the stored columns that the extras need, as the driver gives them."""
    names = (*_ALWAYS, *sorted({name for each in extras for name in _NEEDED[each]}))
    rows = [
        row
        for some in _among(decisions.c.id, ids)
        for row in connection.execute(_select(names).where(some)).all()
    ]
    return dict(zip(names, zip(*rows, strict=True) if rows else [()] * len(names), strict=True))


@cache
def _select(names: tuple[str, ...]) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(*map(sa.column, names)).select_from(decisions).order_by(decisions.c.id)


def _read_layouts(connection: sa.Connection, numbers: list[int]) -> list[Layout]:
    found = {
        number: Layout(*names)
        for some in _among(layouts.c.id, numbers)
        for number, *names in connection.execute(layouts.select().where(some))
    }
    return [found[number] for number in numbers]


def _by_class(
    packed: Sequence[bytes], used: list[Layout], which: Ints, classes: Sequence[str]
) -> tuple[Floats, Floats]:
    """The probabilities and the rule's inputs, with a column for each of `classes`."""
    probabilities, posterior = np.zeros((2, len(packed), len(classes)))
    leading = np.empty((len(packed), _LEADING_SCORES))
    shapes, shape = _distinct(list(zip(which.tolist(), map(len, packed), strict=True)))
    for place, (number, _) in enumerate(shapes):
        rows, layout = shape == place, used[number]
        table = np.frombuffer(b"".join(compress(packed, rows.tolist())), STORED_FLOAT)
        table = table.reshape(rows.sum(), -1)[:, len(layout.uncertainties) :]
        own = {name: column for column, name in enumerate(layout.classes)}
        cells = np.ix_(rows, [name in own for name in classes])
        columns = [own[name] for name in classes if name in own]
        leading[rows] = table[:, :_LEADING_SCORES]
        probabilities[cells] = table[:, _LEADING_SCORES:][:, columns]
        posterior[cells] = table[:, -len(own) :][:, columns]
    return probabilities, np.concatenate([leading, posterior], axis=1)


def _document(row: dict[str, Any], layout: Layout) -> dict[str, Any]:
    """As `Decisions.documents` made it, with what the line added before it was logged."""
    sent_ref, context, warnings = unpack(row["notes"])
    classes, scores = unpack(row["classes"]), np.frombuffer(row["scores"], STORED_FLOAT).tolist()
    uncertainties = zip(layout.uncertainties, scores, strict=False)
    probabilities = scores[len(layout.uncertainties) + _LEADING_SCORES :]
    return {
        "id": row["id"],
        "at": stamp(from_milliseconds(row["at"])),
        "ref": sent_ref or row["ref"],
        "context": context,
        "revision": row["revision"],
        "step": row["step"],
        "model": layout.model,
        "decision": row["decision"],
        "label": classes[0] if row["decision"] == "label" else None,
        "classes": classes,
        "rejected": row["decision"] == "reject",
        "reason": row["reason"],
        "hold": bool(row["hold"]),
        "probabilities": dict(zip(layout.classes, probabilities, strict=False)),
        "uncertainty": {name: None if math.isnan(each) else each for name, each in uncertainties},
        "audit": bool(row["audit"]),
        "audit_probability": row["audit_probability"],
        "warnings": warnings,
        **({"reworked": True} if row["reworked"] else {}),
        **({"retest_of": row["retest_of"]} if row["retest_of"] else {}),
    }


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


def _distinct(values: Sequence[T]) -> tuple[list[T], Ints]:
    """Each value once, and (n,) the place of each among those."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), np.fromiter(map(places.__getitem__, values), np.int64, len(values))


def _objects(values: Sequence[Any]) -> Objects:
    return np.fromiter(values, object, len(values))
