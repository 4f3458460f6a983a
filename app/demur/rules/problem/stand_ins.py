"""How a rate charges a part whose true class the model lacks.

Such a part is charged as a *stand-in*: of the classes that its answer does not hold, the one for
which that answer is worst. A rate on some classes counts it only where it is then a wrong answer.
Were the held ones counted too, they would thin out the faults of the classes that it is on.

No charge is new to the rate, so its range, and every bound that rests on that, stays as it is.
"""

import numpy as np

from demur.arrays import Ints
from demur.rules.problem.rates import Mean
from demur.rules.rule.menu import REJECT, Choice, Menu

NEW_CLASS = -2
"""In place of the index of a true class that the model lacks."""


def with_stand_ins(menu: Menu, mean: Mean, choice: Choice, labels: Ints) -> Ints:
    """The true classes (n,) of the rows that got `choice`, with a stand-in for each NEW_CLASS."""
    is_new = labels == NEW_CLASS
    if not is_new.any():
        return labels
    kept = is_new[choice.rows]
    places = (np.cumsum(is_new) - 1)[choice.rows[kept]]
    labels = labels.copy()
    labels[is_new] = _stand_ins(
        menu, mean, Choice(choice.option[is_new], places, choice.members[kept])
    )
    return labels


def _stand_ins(menu: Menu, mean: Mean, choice: Choice) -> Ints:
    kind, members = menu.unfold(choice)
    losses = np.full(members.shape, -np.inf)
    for truth in np.flatnonzero(mean.among):
        losses[:, truth] = menu.losses(mean.charges, choice, np.full(len(kind), truth))
    losses[members] = -np.inf
    worst: Ints = losses.argmax(axis=1)
    if mean.among.all():
        return worst
    is_fault = mean.counts_errors & (kind != REJECT) & (losses.max(axis=1) > 0)
    return np.where(is_fault, worst, mean.among.argmin())
