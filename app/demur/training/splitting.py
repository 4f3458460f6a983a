"""The one split of a table into train, tune and certify rows: stratified, seeded, by whole lots."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from demur.arrays import Bools, Ints
from demur.errors import InvalidInput
from demur.messages import option
from demur.tables.labelled import LabelledRows
from demur.training.options import FitOptions

SPLITS = ("train", "tune", "certify")
TRAIN, TUNE, CERTIFY = range(3)
MOST_AUDITS_HELD_OUT = 0.8  # The rest train, since the other outcomes are mostly of hard rows.


@dataclass(frozen=True)
class Split:
    """Rising indices into the labelled rows. Dropped copies are in no split.

    With `folds`, all but the certify rows are train rows. The model of each fold has a split of
    those, whose `certify` is the fold.
    """

    train: Ints
    tune: Ints
    certify: Ints
    folds: tuple["Split", ...] = ()

    @property
    def sizes(self) -> dict[str, int]:
        return {split: len(getattr(self, split)) for split in SPLITS}

    @property
    def fitted(self) -> Ints:
        """The rows that the model learns from."""
        return np.concatenate([self.train, self.tune])

    @property
    def out_of_fold(self) -> Ints:
        """The rows of the folds, one fold after another."""
        return np.concatenate([self.train[:0], *(fold.certify for fold in self.folds)])

    @property
    def kept(self) -> Ints:
        """The rows that are in some split, rising."""
        return np.sort(np.concatenate([self.train, self.tune, self.certify]))


def split_rows(rows: LabelledRows, options: FitOptions) -> Split:
    """Every class gets a row in the first split, and every split some row.

    Scores have nothing to train, so their first split is the tune rows. In an export of decisions
    only the audits are like new rows, so the others can only train.
    """
    shares = options.shares(certify_file=bool(rows.reserved.any()))
    kept = _first_copies(rows) if options.deduplicate else np.arange(len(rows.labels))
    free = kept[~rows.reserved[kept]]
    if len(lost := np.setdiff1d(rows.labels, rows.labels[free])):
        raise InvalidInput(
            f"Every row of class {rows.classes[lost[0]]!r} is also in the certify file, so "
            + option("deduplicate")
            + " leaves none to train on."
        )
    others, wanting = free[:0], np.ones(len(rows.classes), bool)
    if rows.audited is not None:
        others, free = free[~rows.audited[free]], free[rows.audited[free]]
        wanting = known_from_audits_alone(rows, kept) & (not options.scores)
        if not options.scores and len(shares) > 1:
            shares = _shares_of_audits(shares, len(free), len(others))
    lots = np.unique(free if rows.lots is None else rows.lots[free], return_inverse=True)[1]
    splits = np.full(len(rows.labels), -1)
    splits[kept] = CERTIFY
    first, rng = TUNE if options.scores else TRAIN, np.random.default_rng(options.seed)
    wanted = np.array([first, CERTIFY][: len(shares)] if options.folds else range(first, 3))
    splits[free] = wanted[assign_lots(rows.labels[free], lots, shares, wanting, rng)]
    splits[others] = -1 if options.scores else _train_unless_held_out(rows, splits, others)
    train, tune, certify = (np.flatnonzero(splits == split) for split in (TRAIN, TUNE, CERTIFY))
    found = Split(train, tune, certify)
    if empty := [SPLITS[each] for each in wanted if not found.sizes[SPLITS[each]]]:
        unit = "rows" if rows.lots is None else "lots"
        raise InvalidInput(
            f"{lots.max() + 1} {unit} of {len(rows.classes)} classes leave no {empty[0]} rows. "
            "Check that "
            + option("target")
            + f" names the column of classes, and gather more {unit}."
        )
    return found


def known_from_audits_alone(rows: LabelledRows, kept: Ints) -> Bools:
    """(N,) the classes of an export that need an audit to train on, among the `kept` rows.

    To take one from any other class would leave the rare classes out of the certify rows.
    """
    assert rows.audited is not None
    trains = kept[~rows.audited[kept]]
    if rows.lots is not None:
        trains = trains[~np.isin(rows.lots[trains], rows.lots[rows.audited])]
    return ~np.isin(np.arange(len(rows.classes)), rows.labels[trains])


def _shares_of_audits(shares: tuple[float, ...], audits: int, others: int) -> tuple[float, ...]:
    """Only audits are held out, so more of them must be for each split to have its share of all."""
    held_out = 1 - shares[TRAIN]
    scale = max(1, min((audits + others) / max(audits, 1), MOST_AUDITS_HELD_OUT / held_out))
    return (1 - scale * held_out, *(scale * share for share in shares[1:]))


def _train_unless_held_out(rows: LabelledRows, splits: Ints, others: Ints) -> Ints:
    """The splits of the rows that are no audits. One from a held-out lot is in none."""
    if rows.lots is None:
        return np.full(len(others), TRAIN)
    held_out = np.setdiff1d(np.flatnonzero(splits > TRAIN), others)
    return np.where(np.isin(rows.lots[others], rows.lots[held_out]), -1, TRAIN)


def index_copies(rows: LabelledRows) -> Ints:
    """(n,) one number for all the rows that have the same features and the same class."""
    values = np.column_stack([np.nan_to_num(rows.x, nan=np.inf) + 0.0, rows.labels])  # −0 + 0 = 0
    keys = np.array([row.tobytes() for row in values], dtype=object)
    return pd.factorize(keys)[0].astype(np.int64)


def _first_copies(rows: LabelledRows) -> Ints:
    """A row in both files stays in the certify file, whose rows stand for the future.

    For the same reason an audit outlasts a copy that is none.
    """
    audited = rows.reserved if rows.audited is None else rows.audited
    order = np.lexsort((~audited, ~rows.reserved))
    return np.sort(order[np.unique(index_copies(rows)[order], return_index=True)[1]])


def stratify_lots(labels: Ints, lots: Ints) -> Ints:
    """For each lot, how rare its rarest class is: 0 for the rarest of all."""
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    strata = np.full(lots.max() + 1, len(rarity))
    np.minimum.at(strata, lots, rarity[labels])
    return strata


def assign_lots(
    labels: Ints, lots: Ints, shares: Sequence[float], wanting: Bools, rng: np.random.Generator
) -> Ints:
    """(n,) the split of each row. Without --group, each row is a lot.

    Lots are stratified by their rarest class, and dealt by count, not by size, so that the
    certify lots are drawn like any others. Each class that is `wanting` (N,) gets a train row.
    """
    by_rarity = np.argsort(np.bincount(labels), kind="stable")
    strata = stratify_lots(labels, lots)
    splits = np.empty(len(strata), dtype=np.int64)
    owed = np.zeros(len(shares))  # Carried between strata, so that roundings do not add up.
    for stratum in np.unique(strata):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        counts = np.floor(len(members) * np.array(shares)).astype(np.int64)
        counts[TRAIN] = max(counts[TRAIN], int(wanting[by_rarity[stratum]]))
        owed += len(members) * np.array(shares) - counts
        for split in np.argsort(-owed, kind="stable")[: len(members) - counts.sum()]:
            counts[split] += 1
            owed[split] -= 1
        splits[members] = np.repeat(np.arange(len(shares)), counts)

    # A class may occur only in lots that were dealt as those of a rarer one.
    for label in np.setdiff1d(labels, labels[splits[lots] == TRAIN]):
        holders = lots[labels == label]
        if wanting[label] and not (splits[holders] == TRAIN).any():
            splits[rng.choice(holders)] = TRAIN
    return splits[lots]
