"""What each named rate and each cost charges for the events of a ranked menu."""

import numpy as np

from demur.arrays import Bools, Floats
from demur.rules.policy.class_index import ClassIndex
from demur.rules.policy.constraint import LinearRate
from demur.rules.policy.policy import Costs
from demur.rules.rule.ranked_menu import (
    HOLDS,
    HOLDS_EACH,
    MISSES,
    MISSES_EACH,
    NAMED,
    REJECTED,
    RIGHT,
    WRONG,
    RankedMenu,
)

_COUNTED = {
    "error": [WRONG, MISSES],
    "indecision": [HOLDS],
    "subset": [HOLDS, MISSES],
    "reject": [REJECTED],
    "review": [HOLDS, MISSES, REJECTED],
    "set_size": [RIGHT, WRONG, HOLDS_EACH, MISSES_EACH],
}


def rate_charges(
    menu: RankedMenu, rate: LinearRate, said: Bools | None = None, audit: float = 0.0
) -> Floats:
    """`said` (N,) marks the labels that a `confusion` counts. `audit` is for `workload`."""
    if rate == "workload":
        return rate_charges(menu, "review") + audit * label_charges(menu, None)
    if rate == "confusion":
        return label_charges(menu, said)
    charges = menu.blank()
    charges[_COUNTED[rate]] = 1
    if rate == "set_size":
        charges[REJECTED] = menu.classes
    return charges


def label_charges(menu: RankedMenu, said: Bools | None, *, only_wrong: bool = False) -> Floats:
    """One for each label given, or for each of those in `said`."""
    charges = menu.blank()
    if said is None:
        charges[[WRONG] if only_wrong else [RIGHT, WRONG]] = 1
        return charges
    for offset, label in enumerate(menu.named):
        if said[label]:
            charges[NAMED + offset] = 1
            charges[NAMED + offset, label] = not only_wrong
    return charges


def cost_charges(menu: RankedMenu, costs: Costs, classes: ClassIndex) -> Floats:
    """Where two `confusions` cover one pair, the later holds."""
    charges = menu.blank()
    charges[[WRONG, MISSES]] = costs.error
    charges[HOLDS], charges[HOLDS_EACH] = -costs.extra_class, costs.extra_class
    charges[REJECTED] = costs.reject or 0
    for index, confusion in enumerate(costs.confusions):
        truths = classes.mask(confusion.of, f"costs.confusions.{index}.class")
        for label in np.flatnonzero(classes.mask(confusion.said, f"costs.confusions.{index}.as")):
            wrong = truths & (np.arange(len(classes)) != label)
            charges[NAMED + menu.named.index(label), wrong] = confusion.cost - costs.error
    return charges
