"""The one split of a table into train, tune and certify rows: by whole lots, or parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demur.arrays import Bools, Ints
from demur.errors import InvalidInput
from demur.messages import option
from demur.tables.labelled.rows import LabelledTable
from demur.training.options import FitOptions

SPLITS = ("train", "tune", "certify")
TRAIN, TUNE, CERTIFY = range(3)
UNUSED = -1
MOST_AUDITS_HELD_OUT = 0.8  # The rest train, since the other outcomes are mostly of hard rows.
MOST_DRIFTING_AUDITS = 0.5
LATEST_SCORES = 0.4  # The share of a drifting table of scores that is used.
FEW_LOTS = 10  # Of a class. With no more, where they fall in time may well be chance.


@dataclass(frozen=True)
class Split:
    """Rising indices into the labelled rows. Dropped copies are in no split.

    With `folds`, all but the certify rows are train rows. The model of each fold has a split of
    those, whose `certify` is the fold.

    is_stratified  whether each class gave its share of the certify rows
    is_latest      whether the certify rows are the latest, by the column of times
    has_drift      whether the rows change with that column
    notes          what the user should know of how the split was made
    """

    train: Ints
    tune: Ints
    certify: Ints
    folds: tuple["Split", ...] = ()
    is_stratified: bool = True
    is_latest: bool = False
    has_drift: bool = False
    notes: tuple[str, ...] = ()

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


def split_rows(
    rows: LabelledTable,
    options: FitOptions,
    kept: Ints,
    units: Ints,
    places: Ints | None = None,
    *,
    drifts: bool = False,
) -> Split:
    """Every class gets a row in the first split, and every split some row.

    The `kept` rows are dealt by whole `units` (n,), and in the order of any `places` (n,).
    Scores have nothing to train, so their first split is the tune rows. In an export of decisions
    only the audits are like new rows, so the others can only train.

    If the table `drifts`, tune and certify rows are drawn alike from the latest. Older tune rows
    would put forward only rules that then fail their test.
    """
    shares = options.shares(certify_file=bool(rows.reserved.any()))
    first, rng = TUNE if options.scores else TRAIN, np.random.default_rng(options.seed)
    wanted = np.array([first, CERTIFY][: len(shares)] if options.folds else range(first, 3))
    if drifts and options.scores:
        shares = (1 - LATEST_SCORES, *(LATEST_SCORES * share for share in shares))
        wanted = np.append(UNUSED, wanted)
    free = kept[~rows.reserved[kept]]
    others, wanting = free[:0], np.full(len(rows.classes), wanted[0] != UNUSED)
    if rows.audited is not None:
        others, free = free[~rows.audited[free]], free[rows.audited[free]]
        wanting = known_from_audits_alone(rows, kept, units) & (not options.scores)
        if not options.scores and len(shares) > 1:
            most = MOST_DRIFTING_AUDITS if drifts else MOST_AUDITS_HELD_OUT
            shares = _shares_of_audits(shares, len(free), len(others), most)
    labels, lots = rows.labels[free], np.unique(units[free], return_inverse=True)[1]
    ages = None if places is None else places[free]
    cuts = (shares[0], 1 - shares[0]) if drifts else shares
    cut = None if ages is None else _cut_by_time(labels, ages, cuts, wanting)
    dealt = assign_lots(labels, lots, cuts, wanting, rng, ages) if cut is None else cut
    if drifts and (late := dealt > 0).any():
        late_lots = np.unique(lots[late], return_inverse=True)[1]
        late_shares = [share / cuts[1] for share in shares[1:]]
        dealt[late] += assign_lots(labels[late], late_lots, late_shares, wanting & False, rng)
    splits = np.full(len(rows.labels), UNUSED)
    splits[kept] = CERTIFY
    splits[free] = wanted[dealt]
    splits[others] = UNUSED if options.scores else _train_unless_held_out(units, splits, others)
    train, tune, certify = (np.flatnonzero(splits == split) for split in (TRAIN, TUNE, CERTIFY))
    found = Split(train, tune, certify, is_stratified=cut is None and not rows.reserved.any())
    if empty := [SPLITS[each] for each in wanted[wanted >= 0] if not found.sizes[SPLITS[each]]]:
        unit = "rows" if rows.lots is None else "lots"
        raise InvalidInput(
            f"{len(np.unique(lots))} {unit} of {len(rows.classes)} classes leave no {empty[0]} "
            "rows. Check that "
            + option("target")
            + f" names the column of classes, and gather more {unit}."
        )
    return found


def known_from_audits_alone(rows: LabelledTable, kept: Ints, lots: Ints | None) -> Bools:
    """(N,) the classes of an export that need an audit to train on, among the `kept` rows.

    To take one from any other class would leave the rare classes out of the certify rows.
    """
    assert rows.audited is not None
    trains = kept[~rows.audited[kept]]
    if lots is not None:
        trains = trains[~np.isin(lots[trains], lots[rows.audited])]
    return ~np.isin(np.arange(len(rows.classes)), rows.labels[trains])


def _shares_of_audits(
    shares: tuple[float, ...], audits: int, others: int, most: float
) -> tuple[float, ...]:
    """Only audits are held out, so more of them must be for each split to have its share of all."""
    held_out = 1 - shares[TRAIN]
    scale = max(1, min((audits + others) / max(audits, 1), most / held_out))
    return (1 - scale * held_out, *(scale * share for share in shares[1:]))


def _train_unless_held_out(lots: Ints, splits: Ints, others: Ints) -> Ints:
    """The splits of the rows that are no audits. One from a held-out lot is in none."""
    held_out = np.setdiff1d(np.flatnonzero(splits > TRAIN), others)
    return np.where(np.isin(lots[others], lots[held_out]), UNUSED, TRAIN)


def _cut_by_time(
    labels: Ints, places: Ints, shares: Sequence[float], wanting: Bools
) -> Ints | None:
    """(n,) the split of each row, the latest lots last. None if that would starve a class."""
    ranks = np.unique(places, return_inverse=True)[1]
    ends = np.cumsum(shares)[:-1] * (ranks.max() + 1)
    splits = np.searchsorted(ends, ranks + 0.5)
    for label in np.unique(labels):
        own = labels == label
        is_untrained = wanting[label] and not (splits[own] == TRAIN).any()
        is_untested = not (splits[own] == len(shares) - 1).any()
        if (is_untrained or is_untested) and len(np.unique(ranks[own])) > FEW_LOTS:
            return None
        if is_untrained:
            splits[ranks == ranks[own].min()] = TRAIN
    return splits


def stratify_lots(labels: Ints, lots: Ints) -> Ints:
    """For each lot, how rare its rarest class is: 0 for the rarest of all."""
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    strata = np.full(lots.max() + 1, len(rarity))
    np.minimum.at(strata, lots, rarity[labels])
    return strata


def assign_lots(
    labels: Ints,
    lots: Ints,
    shares: Sequence[float],
    wanting: Bools,
    rng: np.random.Generator,
    places: Ints | None = None,
) -> Ints:
    """(n,) the split of each row. Without --group, each row is a lot.

    Lots are stratified by their rarest class, and dealt by count, not by size, so that the
    certify lots are drawn like any others. Each class that is `wanting` (N,) gets a train row.
    With `places` (n,) in time, a stratum's latest lots go to the last split.
    """
    by_rarity = np.argsort(np.bincount(labels), kind="stable")
    strata = stratify_lots(labels, lots)
    splits = np.empty(len(strata), dtype=np.int64)
    ages = np.zeros(len(strata), np.int64)
    ages[lots] = 0 if places is None else places
    owed = np.zeros(len(shares))  # Carried between strata, so that roundings do not add up.
    for stratum in np.unique(strata):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        members = members[ages[members].argsort(kind="stable")]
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
