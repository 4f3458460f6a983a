"""Picks the audits that a recalibration may use, and assigns each to a split for good."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from typing import Any

import numpy as np
import sqlalchemy as sa

from demur.arrays import Bools, Floats, Ints
from demur.errors import InvalidInput, Overloaded
from demur.ledger.head import read_gaps
from demur.ledger.log.outcomes import in_chunks
from demur.ledger.log.reading import audit_floor, read_decisions
from demur.ledger.log.retests import decisions_of_parts
from demur.ledger.log.search import Filter, find_ids, narrow
from demur.messages import Caveat
from demur.model.bundle.kept_rows import NEW_CLASS_ROWS
from demur.model.model import Model
from demur.service.models.logged import encode_logged
from demur.tables.cells import quote, quote_all, spell
from demur.tables.exports.chances import thin_audits

ADAPT, TUNE, CERTIFY = range(3)
_SPLITS = (ADAPT, TUNE, CERTIFY, CERTIFY)
_MOST_ROWS, _MOST_CELLS = 20_000, 10_000_000
_MOST_THINNED = 4_000_000  # Parts, whose chances are all read at once.
_DRIFT_LEVEL, _MOST_NAMED = 1e-4, 4
FEWEST_TUNE, FEWEST_CERTIFY = 25, 50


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
class UsableAudits:
    """Those that may be used, the oldest first. Later outcomes do not change them."""

    rows: list[Audit]
    warnings: list[str]

    def of(self, split: int) -> list[Audit]:
        return [each for each in self.rows if each.split == split]

    def ids(self, split: int | None = None) -> list[int]:
        return [each.decision for each in (self.rows if split is None else self.of(split))]

    def known_to(self, model: Model, *, has_tested_limits: bool) -> "UsableAudits":
        """Those of the model's own classes. A test may not leave the others out."""
        new = [each for each in self.rows if each.truth not in model.classes]
        if has_tested_limits and any(each.split == CERTIFY for each in new):
            raise _cannot_certify(new)
        known = [each for each in self.rows if each.truth in model.classes]
        return UsableAudits(known, self.warnings + _left_out(new))

    def require_enough(self) -> None:
        tune, certify = len(self.of(TUNE)), len(self.of(CERTIFY))
        if tune < FEWEST_TUNE or certify < FEWEST_CERTIFY:
            raise TooFewAudits(len(self.rows), tune, certify, self.warnings)


class TooFewAudits(Exception):
    """Too few to refit on, whatever the policy."""

    def __init__(self, usable: int, tune: int, certify: int, warnings: list[str]) -> None:
        super().__init__(usable, tune, certify, warnings)
        self.usable, self.tune, self.certify, self.warnings = usable, tune, certify, warnings


def most_audits(model: Model) -> int:
    """How many of the latest audits one recalibration reads."""
    return min(_MOST_ROWS, _MOST_CELLS // len(model.schema.features))


def split_of(name: int | str) -> int:
    """Of a decision's id, or of its lot. It depends on nothing else, so it never changes."""
    return _SPLITS[sha256(str(name).encode()).digest()[0] % len(_SPLITS)]


def even_audits(connection: sa.Connection, model: Model, ids: range) -> tuple[list[int], list[str]]:
    """The latest audits among `ids`, rising, and what they leave out.

    Audits whose chances differed are no fair sample of the parts, so they are thinned.
    """
    numbers = find_ids(connection, ids, most_audits(model), Filter(audit=True), falling=True)[::-1]
    if len(numbers) == most_audits(model):
        ids = range(numbers[0], ids.stop)
    floor, never_drawn = audit_floor(connection, ids)
    highest = read_decisions(connection, numbers).audit_probability.max(initial=0)
    if not numbers or (highest <= floor and not never_drawn):
        return numbers, []
    parts, chances, audited = _read_chances(
        connection, read_gaps(connection).last(ids, _MOST_THINNED)
    )
    thinned = thin_audits(parts, chances, audited, may_start_late=True)
    return parts[thinned.kept].tolist(), thinned.notes("A `since` after a change thins none.")


def _read_chances(connection: sa.Connection, ids: range) -> tuple[Ints, Floats, Bools]:
    """The id of each part among `ids`, its chance of an audit, and whether it was drawn."""
    gaps, columns = read_gaps(connection), list[tuple[Ints, Floats, Bools]]()
    while (some := gaps.first(ids, 50_000)) or not columns:
        rows, ids = read_decisions(connection, some), range(some.stop, ids.stop)
        rows = rows[~rows.retest]
        columns.append((rows.id, rows.audit_probability, rows.audit))
    parts, chances, audited = map(np.concatenate, zip(*columns, strict=True))
    return parts, chances, audited


def gather_audits(
    connection: sa.Connection, model: Model, ids: range, overdue: datetime | None = None
) -> UsableAudits:
    """The certify rows end at the first that has no outcome, since hard parts come back last.

    Those from before `overdue` are passed over instead. Parts that are sent again are no fair
    sample, so only a part's first decision is used.
    """
    numbers, notes = even_audits(connection, model, ids)
    parts = decisions_of_parts(connection, numbers)
    firsts = [each for each in numbers if parts[each][0] == each]
    group, young = model.card["group"], narrow(connection, ids, Filter(since=overdue))
    used: list[Audit] = []
    awaited, skipped, held_up = None, 0, 0
    for some in in_chunks(firsts):
        rows = read_decisions(connection, some, "truth", "features" if group else "truth")
        for row, (number, truth) in enumerate(zip(rows.id.tolist(), rows.truth, strict=True)):
            unit = _lot(rows.features[row], group, number) if group else number
            certifies = split_of(unit) == CERTIFY
            if truth is not None and not (certifies and awaited):
                used.append(Audit(number, unit, truth))
            elif certifies and awaited:
                held_up += truth is not None
            elif certifies and number not in young:
                skipped += 1
            elif certifies:
                awaited = number
    warnings = _warnings(overdue, awaited, skipped, held_up) + notes
    if again := len(numbers) - len(firsts):
        warnings.append(f"Audits left out, since their `ref` had been sent before: {again:,}.")
    return UsableAudits(used, warnings)


def encode_audits(
    connection: sa.Connection, model: Model, audits: Sequence[Audit]
) -> tuple[Floats, Ints, Ints | None, Ints | None]:
    """Their features (n, d), their classes (n,), and any lots (n,) and segments (n,)."""
    x, segment = np.empty((0, len(model.schema.features))), np.empty(0, np.int64)
    chunks = [(x, segment)]
    for some in in_chunks([each.decision for each in audits]):
        encoded = encode_logged(
            model.schema, read_decisions(connection, some, "features", "context")
        )
        if len(encoded.x) < len(some):
            raise Overloaded("Some of the audits were pruned meanwhile. Try again.")
        chunks.append((encoded.x, segment if encoded.segment is None else encoded.segment))
    x, segment = map(np.concatenate, zip(*chunks, strict=True))
    index, units = (
        {name: at for at, name in enumerate(model.classes)},
        [each.unit for each in audits],
    )
    return (
        x,
        np.array([index[each.truth] for each in audits], np.int64),
        np.unique(units, return_inverse=True)[1] if model.card["group"] else None,
        segment if model.schema.segments else None,
    )


def screen_audits(
    connection: sa.Connection, model: Model, audits: UsableAudits, fitted: Floats | None = None
) -> UsableAudits:
    """Each part once, by its first audit. It looks for copies and drift, as a fit does.

    It runs in a child process, and raises TooFewAudits if too few are left.
    With `fitted` (m, d), the model has been trained already: on those rows, and on any audit
    that does not certify.
    """
    from demur.training.splits.copies import find_copies, index_ties
    from demur.training.splits.drift import find_drift
    from demur.training.splits.near_copies import find_near_copies

    x, labels, lots, _ = encode_audits(connection, model, audits.rows)
    are_scores, features = bool(model.schema.members), model.schema.features
    parts = find_copies(x, labels, are_scores=are_scores)
    kept = np.sort(np.unique(parts, return_index=True)[1])
    if not (are_scores or model.schema.from_picture):
        numbers = [j for j, each in enumerate(features) if each.kind == "number"]
        near = find_near_copies(
            x[kept], numbers, labels[kept], None if lots is None else lots[kept]
        )
        parts = near[np.argsort(parts[kept])][parts]
        kept = np.sort(np.unique(parts, return_index=True)[1])
    if fitted is not None:
        certifies = np.array([each.split == CERTIFY for each in audits.rows])
        is_seen = np.isin(parts, parts[~certifies])
        rows = np.concatenate([x, fitted])
        if index_ties(rows).max() + 1 < len(rows):
            copies = find_copies(rows, np.zeros(len(rows), np.int64))
            is_seen |= np.isin(copies[: len(x)], copies[len(x) :])
        kept = kept[~(certifies & is_seen)[kept]]

    warnings = list(audits.warnings)
    if dropped := len(x) - len(kept):
        warnings.append(f"Audits left out as copies or near-copies of other rows: {dropped:,}.")
    places = kept if lots is None else np.unique(lots, return_index=True)[1][lots[kept]]
    if drifting := find_drift(features, x[kept], labels[kept], places, _DRIFT_LEVEL):
        warnings.append(_drift_caveat(drifting))
    screened = UsableAudits([audits.rows[row] for row in kept], warnings)
    if dropped:
        screened.require_enough()
    return screened


def _drift_caveat(drifting: list[str]) -> Caveat:
    return Caveat(
        f"The line changed during these audits, in {', '.join(drifting[:_MOST_NAMED])}. Limits "
        "hold for the mix of parts over that time, and not for the latest: recalibrate with a "
        "`since` after the change. A running limit holds under drift."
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


def _warnings(
    overdue: datetime | None, awaited: int | None, skipped: int, held_up: int
) -> list[str]:
    warnings: list[str] = []
    if held_up:
        skip = "set `skip_overdue` once it is overdue"
        last = "wait until it is overdue" if overdue else skip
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
