"""The options of a fit, and their checks."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Annotated, Literal, get_args

from demur.errors import InvalidInput
from demur.messages import Message, option
from demur.tables.options import ColumnOptions, Flag

Resample = Literal["none", "bootstrap", "subsample"]
Percentages = tuple[float, ...] | None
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
class FitOptions(ColumnOptions):
    """The options of `demur fit`.

    `split` has no percentage for certify if those rows are a table of their own, and none for train
    with `scores`. With `folds` it has two, and without it every row is in a fold.
    """

    split: Annotated[
        Percentages,
        Flag(
            "Percentages for train, tune and certify.",
            "A,B,C",
            default="60,15,25; 80,20 with --certify; 35,65 with --scores",
        ),
    ] = None
    folds: Annotated[
        int | None,
        Flag("Score every row out of fold, for cross-validated limits on a small table.", "K"),
    ] = None
    deduplicate: Annotated[bool, Flag("Drop even the rows that tie by chance.")] = False
    keep_rows: Annotated[bool, Flag("Store the rows in the bundle, so that a line can learn.")] = (
        False
    )
    members: Annotated[int, Flag("How many networks the ensemble has.")] = 16
    resample: Annotated[
        Resample, Flag("How each network's rows are drawn from the train rows.")
    ] = "none"
    reject_cost: Annotated[
        float | None, Flag("Fit the learned rejector for this cost of a reject; an error costs 1.")
    ] = None
    seed: Annotated[int, Flag("On one machine, one seed gives one bundle.")] = 0
    device: Annotated[str, Flag("Where the networks train: auto, cpu, cuda.")] = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.split is not None:
            object.__setattr__(self, "split", _read_split(self.split))
        if not 1 <= self.members <= MAX_MEMBERS:
            raise InvalidInput(
                option("members") + f" must be from 1 to {MAX_MEMBERS}, not {self.members}."
            )
        if self.folds is not None and not (
            isinstance(self.folds, Integral) and 2 <= self.folds <= MAX_FOLDS
        ):
            raise InvalidInput(_FOLDS + f" must be from 2 to {MAX_FOLDS}, not {self.folds!r}.")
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


def no_progress(stage: str, done: float) -> None:
    """A `Progress` that shows nothing."""


def _read_split(given: str | Iterable[float]) -> Percentages:
    try:
        return tuple(map(float, given.split(",") if isinstance(given, str) else given))
    except ValueError:
        raise InvalidInput(
            option("split") + f" takes percentages such as 60,15,25, not {given!r}."
        ) from None


def _show(split: tuple[float, ...]) -> str:
    return ",".join(f"{percent:g}" for percent in split)


DEFAULTS = FitOptions()


@dataclass(frozen=True)
class PictureOptions:
    """The options that only a fit of pictures has."""

    image: Annotated[str | None, Flag("A column that names pictures.", "COLUMN")] = None
    encoder: Annotated[str, Flag("A model on the hub, its folder, or a FILE.onnx.", "NAME")] = (
        "facebook/dinov2-small"
    )
    image_size: Annotated[int, Flag("The side, in pixels, at which the encoder looks.", "N")] = 224
    good: Annotated[
        str | None, Flag("The class of good parts.", "CLASS", default="the largest")
    ] = None

    def __post_init__(self) -> None:
        if not 16 <= self.image_size <= 1024:
            raise InvalidInput(
                option("image_size") + f" must be from 16 to 1024, not {self.image_size}."
            )
