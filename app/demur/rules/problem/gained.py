"""How a rate on named classes goes on counting a class that the model has gained.

While the class was new, a part of it counted only where its answer was a fault, as
`evaluation/losses.py` says. That stays so. Were all its parts pooled with the named ones, those
that are caught would thin out the faults on the others. The denominator thus depends on the
answers, as in `label_error`.
"""

import numpy as np

from demur.arrays import Bools, Floats
from demur.rules.policy.constraint import RateName, Term
from demur.rules.problem.charges import label_charges, rate_charges
from demur.rules.rule.ranked_menu import RankedMenu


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
