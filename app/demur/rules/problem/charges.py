"""What each named rate and each cost charges for the events of a ranked menu.

A rate on named classes goes on counting a class that the model has *gained*. While that class was
new, a part of it counted only where its answer was a fault, as `evaluation/losses.py` says. That
stays so. Were all its parts pooled with the named ones, those that are caught would thin out the
faults on the others. The denominator thus depends on the answers, as in `label_error`.
"""

import numpy as np

from demur.arrays import Bools, Floats
from demur.rules.policy.class_index import ClassIndex
from demur.rules.policy.constraint import LinearRate, RateName, Term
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


def ratio_charges(
    menu: RankedMenu, rate: RateName, among: Bools, said: Bools | None, gained: Bools
) -> tuple[Floats, Floats]:
    """The charges (F, N) for the faults, and for the rows that they are counted among.

    It serves `label_error`, and any rate on errors that has `gained` classes (N,).
    """
    if rate == "label_error":
        faults, counted = label_charges(menu, said, only_wrong=True), label_charges(menu, said)
    else:
        faults = rate_charges(menu, rate, said)
        counted = label_charges(menu, None) + rate_charges(menu, "review")
    wrong = faults if rate == "error" else label_charges(menu, said, only_wrong=True)
    if among.sum() == 1:  # To be called a crack is no fault under a limit on cracks.
        wrong = wrong - label_charges(menu, among if said is None else among & said)
    return np.where(gained, wrong, faults), np.where(gained, wrong, counted)


def sum_on_gained(
    menu: RankedMenu, terms: list[tuple[Term, Bools | None]], among: Bools, gained: Bools
) -> tuple[Floats, Floats]:
    """For terms on errors among the same classes, each with the labels that it counts.

    The charges (F, N) for the faults on the `gained` classes alone, and for the rows that count.
    """
    faults = menu.blank()
    for term, said in terms:
        faults += term.weight * ratio_charges(menu, term.rate, among, said, gained)[0]
    labels = [said for _, said in terms if said is not None]
    if len(labels) < len(terms):  # An `error` counts whatever a `confusion` does.
        return faults * gained, ratio_charges(menu, "error", among, None, gained)[1]
    return faults * gained, ratio_charges(menu, "confusion", among, np.any(labels, 0), gained)[1]
