"""Which rows of a table are one part, and which may stay beside a certify file."""

from dataclasses import dataclass, replace

import numpy as np

from demur.arrays import Ints
from demur.messages import Caveat
from demur.tables.labelled.rows import LabelledTable
from demur.training.options import FitOptions
from demur.training.splits.copies import find_copies, find_reissues, index_ties
from demur.training.splits.near_copies import connect, find_near_copies

NOTABLE_TIES = 0.01


@dataclass(frozen=True)
class Units:
    """The rows to split, and what keeps them together.

    kept       rising indices of the rows that are used
    parts      (n,) one number for all the rows of a part
    lots       (n,) one for all that must share a split: a lot, or else a part
    is_pooled  whether the certify file is only more rows of the table
    """

    kept: Ints
    parts: Ints
    lots: Ints
    notes: tuple[str, ...]
    is_pooled: bool = False


def find_units(rows: LabelledTable, options: FitOptions) -> Units:
    """Equal copies add nothing, and are dropped. Other rows of one part may all train."""
    order = _by_precedence(rows, options.seed)
    alone = np.arange(len(order))
    has_pictures = len(rows.own_columns) < rows.x.shape[1]  # Their parts are known already.
    copies = alone if has_pictures else find_copies(rows.x, rows.labels, are_scores=options.scores)
    kept, notes = _firsts(copies, order), list[str]()
    if options.deduplicate:
        distinct = _firsts(index_ties(np.column_stack([rows.x, rows.labels])), order, kept)
        if not has_pictures and len(kept) - len(distinct) > NOTABLE_TIES * len(kept):
            notes.append(_chance_ties(len(kept) - len(distinct)))
        kept = distinct
    lost = np.flatnonzero(~np.isin(rows.labels, rows.labels[kept]))  # Copies may differ in class.
    kept = np.union1d(kept, _firsts(rows.labels, order, lost))
    if dropped := len(order) - len(kept):
        notes.insert(0, f"Rows dropped as copies of others: {dropped:,}.")

    near, reissues = alone.copy(), alone.copy()
    if not (has_pictures or options.scores):
        numbers = [j for j, feature in enumerate(rows.schema.features) if feature.kind == "number"]
        own_lots = None if rows.lots is None else rows.lots[kept]
        near[kept] = len(near) + find_near_copies(
            rows.x[kept], numbers, rows.labels[kept], own_lots
        )
        reissues[kept] = len(near) + find_reissues(rows.x[kept], rows.labels[kept])
    parts = _joined(copies, near, reissues, alone if rows.parts is None else rows.parts)
    notes += _describe_parts(parts[kept], near[kept])
    lots = parts
    if rows.lots is not None:
        lots, firsts = rows.lots, _firsts(parts, order, kept)
        home = np.zeros(len(parts), np.int64)
        home[parts[firsts]] = lots[firsts]
        if strays := np.count_nonzero(is_stray := home[parts[kept]] != lots[kept]):
            kept = kept[~is_stray]
            notes.append(f"Rows dropped, since their part is in another lot too: {strays:,}.")
    return _apart_from_certify_file(rows, Units(kept, parts, lots, tuple(notes)))


def one_of_each(parts: Ints, among: Ints, seed: int) -> Ints:
    """One of the rows `among` for each of their parts, drawn at random."""
    return _firsts(parts, np.random.default_rng(seed).permutation(among))


def _by_precedence(rows: LabelledTable, seed: int) -> Ints:
    """The certify file's rows stand for the future, and so do audits. Else chance decides."""
    audited = rows.reserved if rows.audited is None else rows.audited
    chance = np.random.default_rng(seed).random(len(audited))
    return np.lexsort((chance, ~audited, ~rows.reserved))


def _firsts(groups: Ints, order: Ints, among: Ints | None = None) -> Ints:
    order = order if among is None else order[np.isin(order, among)]
    return np.sort(order[np.unique(groups[order], return_index=True)[1]])


def _joined(*groupings: Ints) -> Ints:
    """(n,) one number for the rows that any of these groups together."""
    alone = np.arange(len(groupings[0]))
    found = (np.unique(each, return_index=True, return_inverse=True) for each in groupings)
    return connect(len(alone), np.hstack([[alone, firsts[of]] for _, firsts, of in found]))


def _describe_parts(parts: Ints, near: Ints) -> list[str]:
    sizes = np.bincount(parts)
    if sizes.max() == 1:
        return []
    found = (
        f"{sizes[sizes > 1].sum():,} rows are copies or near-copies, of {(sizes > 1).sum():,} "
        "parts. Each part was kept in one split, and counts once where it is held out."
    )
    if np.bincount(near).max() == 1:
        return [found]
    return [
        Caveat(
            f"{found} They were known only by lying close together, and any that were missed make "
            "limits promise too much. Give --group a column that names the part or its lot."
        )
    ]


def _chance_ties(count: int) -> Caveat:
    return Caveat(
        f"--deduplicate dropped {count:,} rows that seem equal to others by chance. If new parts "
        "will tie as often, every rate is biased: fit without it, and only copies are dropped."
    )


def _apart_from_certify_file(rows: LabelledTable, units: Units) -> Units:
    """The table gives up what it shares with that file, unless too little of it would be left."""
    if not rows.reserved.any():
        return units
    kept, lots, is_own = units.kept, units.lots, ~rows.reserved
    is_shared = is_own[kept] & np.isin(lots[kept], lots[kept[rows.reserved[kept]]])
    left = kept[is_own[kept] & ~is_shared]
    has_every_class = np.isin(rows.labels[is_own], rows.labels[left]).all()
    is_drawn = is_own if rows.audited is None else is_own & rows.audited
    unit = "parts" if rows.lots is None else "lots"
    if not has_every_class or 2 * len(set(lots[left[is_drawn[left]]])) < len(set(lots[is_drawn])):
        note = (
            f"Too many of the table's {unit} are in the certify file too, so the two were joined "
            f"and split anew, by whole {unit}."
        )
        return replace(units, notes=(*units.notes, note), is_pooled=True)
    if not is_shared.any():
        return units
    note = (
        f"Rows of the table dropped, since their {unit} are in the certify file too: "
        f"{is_shared.sum():,}."
    )
    return replace(units, kept=kept[~is_shared], notes=(*units.notes, note))
