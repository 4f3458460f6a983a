"""The options of a fit, and their checks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

from demur.errors import InvalidInput
from demur.messages import Message, option
from demur.tables.schema.segments import MOST_COLUMNS

Resample = Literal["none", "bootstrap", "subsample"]
Progress = Callable[[str, float], None]
"""Called with the name of a stage and the share of it that is done."""

MAX_MEMBERS = 1_000
MAX_FOLDS = 20
MIN_COST = 1e-4
MAX_SEED = 2**31 - 1
_SCORES, _CERTIFY, _FOLDS = option("scores"), option("certify"), option("folds")
# By whether the columns are scores, and whether the certify rows are a file of their own.
DEFAULT_SPLITS: dict[tuple[bool, bool], tuple[tuple[float, ...], str | Message]] = {
    (False, False): ((60.0, 15.0, 25.0), "train, tune and certify"),
    (False, True): ((80.0, 20.0), "train and tune (with " + _CERTIFY + ")"),
    (True, False): ((35.0, 65.0), "tune and certify (with " + _SCORES + ")"),
    (True, True): ((100.0,), "tune alone (with " + _SCORES + " and " + _CERTIFY + ")"),
}
# With folds, by whether the certify rows are a file of their own.
FOLD_SPLITS: dict[bool, tuple[tuple[float, ...], Message]] = {
    False: ((75.0, 25.0), "the folds and certify (with " + _FOLDS + ")"),
    True: ((100.0,), "the folds alone (with " + _FOLDS + " and " + _CERTIFY + ")"),
}


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The options of `demur fit`, under the same names.

    split        percentages for train, tune and certify; none for certify if those rows come as
                 a table of their own, and none for train with `scores`
    folds        how many folds to score the rows in. `split` then has two percentages, for the
                 folds and certify, and without it every row is in a fold
    scores       whether the columns are another model's class probabilities
    features     columns to learn from, though a fit would leave them out or stop at them
    time         the column that says when each part was made. The latest rows then certify
    categories   columns that hold categories, whatever their cells look like
    numbers      columns that hold numbers to learn from, though they look like identifiers
    missing      values that mean missing in a feature, and no class in the target
    segments     columns, such as the machine, by which a policy may split its limits
    keep_case    whether classes or categories that differ only by case or spacing stay apart
    keep_rows    whether the bundle holds the table's rows, so that its line can learn
    reject_cost  the cost of a reject, an error costing 1, for which to weight the learned rejector
    """

    members: int = 16
    resample: Resample = "none"
    seed: int = 0
    device: str = "auto"
    ignore: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    keep_case: bool = False
    split: tuple[float, ...] | None = None
    folds: int | None = None
    group: str | None = None
    deduplicate: bool = False
    scores: bool = False
    reject_cost: float | None = None
    keep_rows: bool = False
    segments: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    time: str | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.members <= MAX_MEMBERS:
            raise InvalidInput(
                option("members") + f" must be from 1 to {MAX_MEMBERS}, not {self.members}."
            )
        if self.folds is not None and not (
            isinstance(self.folds, Integral) and 2 <= self.folds <= MAX_FOLDS
        ):
            raise InvalidInput(_FOLDS + f" must be from 2 to {MAX_FOLDS}, not {self.folds!r}.")
        if len(self.segments) > MOST_COLUMNS:
            raise InvalidInput(
                option("segment")
                + f" takes up to {MOST_COLUMNS} columns, not {len(self.segments)}."
            )
        if not 0 <= self.seed <= MAX_SEED:
            raise InvalidInput(option("seed") + f" must be from 0 to {MAX_SEED}, not {self.seed}.")
        if self.reject_cost is not None and not MIN_COST <= self.reject_cost <= 1 - MIN_COST:
            raise InvalidInput(
                option("reject_cost")
                + f" is a share of the cost of an error, from {MIN_COST:g} to "
                f"{1 - MIN_COST:g}, not {self.reject_cost:g}."
            )
        if self.resample not in get_args(Resample):
            raise InvalidInput(
                option("resample")
                + f" must be none, bootstrap or subsample, not {self.resample!r}."
            )
        if self.scores and (self.members, self.resample) != (FitOptions.members, "none"):
            raise InvalidInput(
                _SCORES
                + " trains no networks, so "
                + option("members")
                + " and "
                + option("resample")
                + " do not apply. Name an ensemble's columns CLASS@MEMBER."
            )
        if self.scores and self.keep_rows:
            raise InvalidInput(
                option("keep_rows")
                + " does not go with "
                + _SCORES
                + ": such a model learns its calibration from the line alone, and needs no rows."
            )
        if self.scores and self.deduplicate:
            raise InvalidInput(
                option("deduplicate")
                + " does not go with "
                + _SCORES
                + ": different rows may have the same probabilities, and to drop them would bias "
                "every rate."
            )

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The columns that are not to be read as numbers."""
        others = [name for name in (self.group, self.time) if name and name not in self.features]
        return (*self.ignore, *self.categories, *self.segments, *others)

    def shares(self, certify_file: bool) -> tuple[float, ...]:
        """The share of the table that goes to each split."""
        default, names = DEFAULT_SPLITS[self.scores, certify_file]
        if self.folds:
            if self.split is None:
                return (1.0,)
            default, names = FOLD_SPLITS[certify_file]
        split = default if self.split is None else self.split
        positive = all(percent > 0 for percent in split)
        if len(split) != len(default) or not positive or not math.isclose(sum(split), 100):
            raise InvalidInput(
                option("split")
                + " takes positive percentages for "
                + names
                + f" that sum to 100, such as {_show(default)}, not {_show(split)}."
            )
        return tuple(percent / 100 for percent in split)


def _show(split: tuple[float, ...]) -> str:
    return ",".join(f"{percent:g}" for percent in split)


DEFAULTS = FitOptions()


@dataclass(frozen=True)
class PictureOptions:
    """image  the column that names the files, unless they are in a folder for each class

    good   the class whose patches are the ordinary ones. By default the largest
    """

    image: str | None = None
    encoder: str = "facebook/dinov2-small"
    image_size: int = 224
    good: str | None = None

    def __post_init__(self) -> None:
        if not 16 <= self.image_size <= 1024:
            raise InvalidInput(
                option("image_size") + f" must be from 16 to 1024, not {self.image_size}."
            )
