"""What may be chosen about a fit."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from demur.errors import InvalidInput

Resample = Literal["none", "bootstrap", "subsample"]
Progress = Callable[[str, float], None]
"""Called with the name of a stage and the share of it that is done."""

MAX_MEMBERS = 1_000
MIN_COST = 1e-4
MAX_SEED = 2**31 - 1
DEFAULT_SPLIT = (60.0, 15.0, 25.0)
DEFAULT_SPLIT_WITH_FILE = (80.0, 20.0)


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The options of `demur fit`, under the same names.

    split        percentages for train, tune and certify; for train and tune alone if the certify
                 rows come as a table of their own
    categories   columns that hold categories, whatever their cells look like
    numbers      columns that hold numbers to learn from, though they look like identifiers
    keep_case    whether classes or categories that differ only by case or spacing stay apart
    reject_cost  the cost of a reject, an error costing 1, for which to weight the learned rejector
    """

    members: int = 16
    resample: Resample = "none"
    seed: int = 0
    device: str = "auto"
    ignore: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    keep_case: bool = False
    split: tuple[float, ...] | None = None
    group: str | None = None
    deduplicate: bool = False
    reject_cost: float | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.members <= MAX_MEMBERS:
            raise InvalidInput(f"--members must be from 1 to {MAX_MEMBERS}, not {self.members}.")
        if not 0 <= self.seed <= MAX_SEED:
            raise InvalidInput(f"--seed must be from 0 to {MAX_SEED}, not {self.seed}.")
        if self.reject_cost is not None and not MIN_COST <= self.reject_cost <= 1 - MIN_COST:
            raise InvalidInput(
                f"--reject-cost is a share of the cost of an error, from {MIN_COST:g} to "
                f"{1 - MIN_COST:g}, not {self.reject_cost:g}."
            )
        if self.resample not in get_args(Resample):
            raise InvalidInput(
                f"--resample must be none, bootstrap or subsample, not {self.resample!r}."
            )

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The columns that are not to be read as numbers."""
        return (*self.ignore, *self.categories, *([] if self.group is None else [self.group]))

    def shares(self, certify_file: bool) -> tuple[float, ...]:
        """The share of the table that goes to each part."""
        default = DEFAULT_SPLIT_WITH_FILE if certify_file else DEFAULT_SPLIT
        split = default if self.split is None else self.split
        positive = all(part > 0 for part in split)
        if len(split) != len(default) or not positive or not math.isclose(sum(split), 100):
            parts = "train and tune (with --certify)" if certify_file else "train, tune and certify"
            raise InvalidInput(
                f"--split takes positive percentages for {parts} that sum to 100, such as "
                f"{_show(default)}, not {_show(split)}."
            )
        return tuple(part / 100 for part in split)


def _show(split: tuple[float, ...]) -> str:
    return ",".join(f"{part:g}" for part in split)
