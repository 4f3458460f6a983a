"""Picks the audits that a recalibration may use, and assigns each to a split for good."""

from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from demur.arrays import Floats, Ints
from demur.errors import InvalidInput
from demur.ledger import audits, outcomes
from demur.ledger.outcomes import Outcome
from demur.ledger.search import Filter, find_ids, narrow
from demur.model.model import Model
from demur.tables.cells import quote, quote_all, spell

ADAPT, TUNE, CERTIFY = range(3)
_SPLITS = (ADAPT, TUNE, CERTIFY, CERTIFY)
_MOST_ROWS, _MOST_CELLS = 20_000, 10_000_000
FEWEST_TUNE, FEWEST_CERTIFY = 25, 50
_NOTABLE_COPIES = 0.02


@dataclass(frozen=True)
class Selection:
    """The audits among `ids` made `since` then. Those before `skip_before` may lack an outcome.

    Only if `has_tested_limits` is false may parts of a new class be left out of the certify rows.
    """

    ids: range
    since: datetime | None
    skip_before: datetime | None
    has_tested_limits: bool = True


@dataclass(frozen=True)
class Audited:
    """x (n, d), labels, splits and lots (n,). `facts` say which rows they are, for the card."""

    x: Floats
    labels: Ints
    splits: Ints
    lots: Ints | None
    facts: dict[str, Any]


class TooFewAudits(Exception):
    """Too few to refit on, whatever the policy."""

    def __init__(self, usable: int, tune: int, certify: int, warnings: list[str]) -> None:
        super().__init__(usable, tune, certify, warnings)
        self.usable, self.tune, self.certify, self.warnings = usable, tune, certify, warnings


def lineage(model: Model) -> list[str]:
    """The model and those that it was recalibrated from. None of their decisions trained it."""
    return [*model.card.get("recalibration", {}).get("ancestors", []), model.id]


def most_audits(model: Model) -> int:
    """How many of the latest audits one recalibration reads."""
    return min(_MOST_ROWS, _MOST_CELLS // len(model.schema.features))


def split_of(name: int | str) -> int:
    """Of a decision's id, or of its lot. It depends on nothing else, so it never changes."""
    return _SPLITS[sha256(str(name).encode()).digest()[0] % len(_SPLITS)]


def refuse_if_scarce(connection: sa.Connection, model: Model, selection: Selection) -> None:
    """Raise what `gather_audits` would at once, where there are plainly too few outcomes."""
    ids, fewest = (
        narrow(connection, selection.ids, Filter(since=selection.since)),
        FEWEST_TUNE + FEWEST_CERTIFY,
    )
    if len(find_ids(connection, ids, fewest, Filter(audit=True, answered=True))) < fewest:
        gather_audits(connection, model, selection)


def gather_audits(connection: sa.Connection, model: Model, selection: Selection) -> Audited:
    """The certify rows end at the first that has no outcome, since hard parts come back last."""
    ids = narrow(connection, selection.ids, Filter(since=selection.since))
    numbers = audits.latest_audits(connection, ids, most_audits(model))
    found = outcomes.latest_outcomes(connection, numbers)
    group, index = model.card.get("group"), {name: k for k, name in enumerate(model.classes)}
    x = np.empty((len(found), len(model.schema.features)))
    used: list[int] = []
    units: list[int | str] = []
    new: list[Outcome] = []
    awaited, skipped, held_up, is_lacking = None, 0, 0, False
    for number, at, logged in audits.read_rows(connection, numbers, "at", "features"):
        features = orjson.loads(logged)
        unit = _lot(features, group, number) if group else number
        certifies = split_of(unit) == CERTIFY
        is_usable = number in found and not (certifies and awaited)
        if is_usable and found[number].truth not in index:
            new.append(found[number])
            is_lacking |= certifies
        elif is_usable:
            x[len(used)] = model.schema.encode(features)[0]
            used.append(number)
            units.append(unit)
        elif certifies and awaited:
            held_up += number in found
        elif certifies and selection.skip_before and at < selection.skip_before:
            skipped += 1
        elif certifies:
            awaited = number
    if is_lacking and selection.has_tested_limits:
        raise _cannot_certify(new)
    splits = np.array([split_of(unit) for unit in units], np.int64)
    facts: dict[str, Any] = {
        "first_decision": min(used, default=None),
        "last_decision": max(used, default=None),
        "warnings": _warnings(selection, awaited, skipped, held_up)
        + _copies(x[: len(used)], splits)
        + _left_out(new),
    }
    _require_enough(splits, facts["warnings"])
    labels = np.array([index[found[number].truth] for number in used], np.int64)
    lots = np.unique(units, return_inverse=True)[1] if group else None
    return Audited(x[: len(used)], labels, splits, lots, facts)


def _lot(features: dict[str, Any], group: str, number: int) -> str:
    if features.get(group) is None or not spell(features[group]):
        raise InvalidInput(
            f"The model was fitted with --group, so its certificate counts lots, but decision "
            f"{number} names none. Send {quote(group)} among the features, and give a `since` "
            "from when that began.",
            field="since",
        )
    return spell(features[group])


def _warnings(selection: Selection, awaited: int | None, skipped: int, held_up: int) -> list[str]:
    warnings = []
    if held_up:
        skip = "set `skip_overdue` once it is overdue"
        last = "wait until it is overdue" if selection.skip_before else skip
        warnings.append(
            f"Audit {awaited} has no outcome, so {held_up:,} answered after it cannot certify. "
            f"Record its outcome, give a later `since`, or {last}."
        )
    if skipped:
        warnings.append(
            f"{skipped:,} overdue audits were left out of the certify rows. The certificate holds "
            "only if they were lost for reasons that have nothing to do with their class."
        )
    return warnings


def _cannot_certify(new: list[Outcome]) -> InvalidInput:
    return InvalidInput(
        f"{_count_new(new)} A recalibration adds no class, and a certificate that left those parts "
        'out would promise too much. Send `"retrain": true` once there are 10 of the class, or fit '
        "a new model on the export. If the cause has been removed, give a `since` after decision "
        f"{new[-1].decision}.",
        field="since",
    )


def _left_out(new: list[Outcome]) -> list[str]:
    effect = "They were left out, so the figures are for the model's own classes alone."
    return [f"{_count_new(new)} {effect}"] if new else []


def _count_new(new: list[Outcome]) -> str:
    names = quote_all(sorted({each.truth for each in new}))
    return f"Audits of a class that the model lacks ({names}): {len(new):,}."


def _copies(x: Floats, splits: Ints) -> list[str]:
    fitted = {row.tobytes() for row in x[splits != CERTIFY]}
    repeats = [row.tobytes() in fitted for row in x[splits == CERTIFY]]
    if sum(repeats) <= _NOTABLE_COPIES * len(repeats):
        return []
    return [
        f"{np.mean(repeats):.0%} of the certify rows are copies of rows that were fitted on. If "
        "these are parts that were sent twice, the certificate promises too much."
    ]


def _require_enough(splits: Ints, warnings: list[str]) -> None:
    tune, certify = (int((splits == split).sum()) for split in (TUNE, CERTIFY))
    if tune < FEWEST_TUNE or certify < FEWEST_CERTIFY:
        raise TooFewAudits(len(splits), tune, certify, warnings)
