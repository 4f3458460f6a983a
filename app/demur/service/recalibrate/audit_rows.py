"""Picks the audits that a recalibration may use, and assigns each to a split for good."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from itertools import compress
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from demur.arrays import Floats, Ints
from demur.errors import InvalidInput, Overloaded
from demur.ledger.log import audits, outcomes
from demur.ledger.log.retries import find_retries
from demur.ledger.log.search import Filter, narrow
from demur.messages import Caveat
from demur.model.bundle.kept_rows import NEW_CLASS_ROWS
from demur.model.model import Model
from demur.service.log.chances import thin_audits
from demur.service.log.segments import logged_segments
from demur.tables.cells import quote, quote_all, spell
from demur.tables.exports.chances import word_never_drawn

ADAPT, TUNE, CERTIFY = range(3)
_SPLITS = (ADAPT, TUNE, CERTIFY, CERTIFY)
_MOST_ROWS, _MOST_CELLS = 20_000, 10_000_000
FEWEST_TUNE, FEWEST_CERTIFY = 25, 50


@dataclass(frozen=True)
class Selection:
    """The audits among `ids` made `since` then. Those before `skip_before` may lack an outcome."""

    ids: range
    since: datetime | None
    skip_before: datetime | None


@dataclass(frozen=True)
class Audit:
    """An answered audit. Its `unit` is its lot, or else its decision's id."""

    decision: int
    unit: int | str
    truth: str

    @property
    def split(self) -> int:
        return split_of(self.unit)


@dataclass(frozen=True)
class Audits:
    """Those that may be used, the oldest first. Later outcomes do not change them."""

    rows: list[Audit]
    warnings: list[str]

    def of(self, split: int) -> list[Audit]:
        return [each for each in self.rows if each.split == split]

    def known_to(self, model: Model, *, has_tested_limits: bool) -> "Audits":
        """Those of the model's own classes. A test may not leave the others out."""
        new = [each for each in self.rows if each.truth not in model.classes]
        if has_tested_limits and any(each.split == CERTIFY for each in new):
            raise _cannot_certify(new)
        known = [each for each in self.rows if each.truth in model.classes]
        return Audits(known, self.warnings + _left_out(new))

    def require_enough(self) -> None:
        tune, certify = len(self.of(TUNE)), len(self.of(CERTIFY))
        if tune < FEWEST_TUNE or certify < FEWEST_CERTIFY:
            raise TooFewAudits(len(self.rows), tune, certify, self.warnings)


class TooFewAudits(Exception):
    """Too few to refit on, whatever the policy."""

    def __init__(self, usable: int, tune: int, certify: int, warnings: list[str]) -> None:
        super().__init__(usable, tune, certify, warnings)
        self.usable, self.tune, self.certify, self.warnings = usable, tune, certify, warnings


def lineage(model: Model) -> list[str]:
    """The model and those that it was recalibrated from. None of their decisions trained it."""
    facts = model.card.get("recalibration", {})
    return [model.id] if facts.get("retrained") else [*facts.get("ancestors", []), model.id]


def most_audits(model: Model) -> int:
    """How many of the latest audits one recalibration reads."""
    return min(_MOST_ROWS, _MOST_CELLS // len(model.schema.features))


def split_of(name: int | str) -> int:
    """Of a decision's id, or of its lot. It depends on nothing else, so it never changes."""
    return _SPLITS[sha256(str(name).encode()).digest()[0] % len(_SPLITS)]


def gather_audits(connection: sa.Connection, model: Model, selection: Selection) -> Audits:
    """The certify rows end at the first that has no outcome, since hard parts come back last.

    Parts that are sent again are no fair sample, so only a part's first decision is used.
    Nor are audits whose chances differed, so they are thinned.
    """
    ids = narrow(connection, selection.ids, Filter(since=selection.since))
    numbers = audits.latest_audits(connection, ids, most_audits(model))
    sample, kept = thin_audits(connection, ids, numbers, most_audits(model))
    numbers = list(compress(numbers, kept))
    retries = find_retries(connection, numbers)
    numbers = [each for each in numbers if each not in retries]
    found = outcomes.latest_outcomes(connection, numbers)
    group = model.card.get("group")
    young = narrow(connection, ids, Filter(since=selection.skip_before))
    used: list[Audit] = []
    awaited, skipped, held_up = None, 0, 0
    for row in audits.read_rows(connection, numbers, *(["features"] if group else [])):
        number = row.id
        unit = _lot(orjson.loads(row.features), group, number) if group else number
        certifies = split_of(unit) == CERTIFY
        if number in found and not (certifies and awaited):
            used.append(Audit(number, unit, found[number].truth))
        elif certifies and awaited:
            held_up += number in found
        elif certifies and number not in young:
            skipped += 1
        elif certifies:
            awaited = number
    warnings = _warnings(selection, awaited, skipped, held_up)
    if not kept.all():
        warnings.append(f"{sample.describe(kept)} A `since` after the change thins none.")
    if sample.period.never_drawn and numbers:
        warnings.append(Caveat(word_never_drawn(sample.period.never_drawn)))
    if retries:
        warnings.append(
            f"Audits left out, since their `ref` had been sent before: {len(retries):,}."
        )
    return Audits(used, warnings)


def encode_decisions(connection: sa.Connection, model: Model, numbers: Sequence[int]) -> Floats:
    """Their features (n, d). The ids must rise."""
    x, read = np.empty((len(numbers), len(model.schema.features))), 0
    for read, row in enumerate(audits.read_rows(connection, numbers, "features"), 1):
        x[read - 1] = model.schema.encode(orjson.loads(row.features))[0]
    if read < len(numbers):
        raise Overloaded("Some of the audits were pruned meanwhile. Try again.")
    return x


def encode_audits(
    connection: sa.Connection, model: Model, rows: Sequence[Audit]
) -> tuple[Floats, Ints, Ints | None, Ints | None]:
    """Their features (n, d), their classes (n,), and any lots (n,) and segments (n,)."""
    index = {name: label for label, name in enumerate(model.classes)}
    units, numbers = [each.unit for each in rows], [each.decision for each in rows]
    return (
        encode_decisions(connection, model, numbers),
        np.array([index[each.truth] for each in rows], np.int64),
        np.unique(units, return_inverse=True)[1] if model.card.get("group") else None,
        logged_segments(connection, model.schema.segments, numbers),
    )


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
    warnings: list[str] = []
    if held_up:
        skip = "set `skip_overdue` once it is overdue"
        last = "wait until it is overdue" if selection.skip_before else skip
        warnings.append(
            f"Audit {awaited} has no outcome, so {held_up:,} answered after it cannot certify. "
            f"Record its outcome, give a later `since`, or {last}."
        )
    if skipped:
        warnings.append(
            Caveat(
                f"{skipped:,} overdue audits were left out of the certify rows. The certificate "
                "holds only if they were lost for reasons that have nothing to do with their class."
            )
        )
    return warnings


def _cannot_certify(new: list[Audit]) -> InvalidInput:
    return InvalidInput(
        f"{_count_new(new)} A certificate that left those parts out would promise too much. "
        f'`"retrain": true` learns a class that has {NEW_CLASS_ROWS} outcomes besides the audits '
        "that certify, and so does a fit on the export. If the cause has been removed, give a "
        f"`since` after decision {new[-1].decision}.",
        field="since",
    )


def _left_out(new: list[Audit]) -> list[str]:
    effect = "They were left out, so the figures are for the model's own classes alone."
    return [f"{_count_new(new)} {effect}"] if new else []


def _count_new(new: list[Audit]) -> str:
    names = quote_all(sorted({each.truth for each in new}))
    return f"Audits of a class that the model lacks ({names}): {len(new):,}."
