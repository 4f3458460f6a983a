"""A menu: the answers that a rule may give, and the events by which they are charged.

Every cost and rate is linear in a rule, so each is an (F, N) array: what each of a menu's F
events is charged on a row of each true class. A *tally* is the matching (F, N) array of how often
each event happens, and the product of the two, summed, is the cost or the rate.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from demur.arrays import Bools, Floats, Ints

KINDS = ("label", "subset", "reject")
LABEL, SUBSET, REJECT = range(3)

# Event 0 of every menu is a subset's doubt, 1 − max p. When a limit on subsets binds, a great many
# pairs tie with a reject; a slight charge on doubt puts them in an order that noise cannot upset.
DOUBT = 0
# A larger answer must win by this much, which sends equal costs to the smaller one.
TIE = 1e-9


@dataclass(frozen=True)
class Choice:
    """The answers to n rows, in the compact form that the solver works with.

    option   (n,) in the menu's own numbering
    rows     (m,) the rows that got a subset
    members  (m, N) their subsets
    """

    option: Ints
    rows: Ints
    members: Bools


@dataclass(frozen=True)
class Option:
    """One possible answer to a row, with its Lagrangian cost."""

    kind: str
    members: tuple[int, ...]
    cost: float


class Menu(Protocol):
    """Both kinds also tell how many `classes` there are, and whether they have `rejects`."""

    @property
    def label_options(self) -> Ints:
        """The option (N,) that is each class's label."""

    def choose(
        self, weights: Floats, posterior: Floats, barred: Bools, unlikely: Bools | None = None
    ) -> Choice:
        """The cheapest answer to each row, or a reject where `barred` (n,) is set.

        The weights are (F, N), or (F, n, N) if each row has its own. No row gets a label that is
        marked in `unlikely` (n, N).
        """

    def unlikely_labels(self, joint: Floats) -> Bools:
        """The labels (n, N) that are less likely than another on the menu, by `joint` (n, N)."""

    def sure_odds(self, weights: Floats) -> float:
        """Odds against the likeliest class up to which `choose` gives its label; none if ≤ 0."""

    def fold(self, members: Bools) -> Choice:
        """The answers that hold these classes (n, N), with no class for a reject."""

    def unfold(self, choice: Choice) -> tuple[Ints, Bools]:
        """The reverse: each answer's kind (n,) and classes (n, N)."""

    def examples(self) -> Choice:
        """Every label and reject, and subsets that hold and miss each class at each size."""

    def tally(self, choice: Choice, mass: Floats) -> Floats:
        """Events (F, N), where row i is of class j with weight mass[i, j]."""

    def tally_by_cell(self, choice: Choice, mass: Floats, cells: Ints, count: int) -> Floats:
        """Events (F, S, N), where row i is in the cell cells[i] of S = `count`."""

    def losses(self, charges: Floats, choice: Choice, labels: Ints) -> Floats:
        """What each row (n,) is charged, given its true class."""

    def extremes(self, charges: Floats) -> tuple[Floats, Floats]:
        """Bounds (N,) from below and above on what any answer is charged, by true class."""

    def options(
        self, weights: Floats, posterior: Floats, count: int, unlikely: Bools | None = None
    ) -> list[Option]:
        """Answers to one row (N,), smaller ones first, among which are the `count` best."""


def charges_by_class(menu: Menu, charges: Floats, choice: Choice) -> Floats:
    """What each row would be charged (n, N), were it of each class."""
    truths = (np.full(len(choice.option), truth) for truth in range(charges.shape[1]))
    return np.stack([menu.losses(charges, choice, each) for each in truths], axis=1)


def doubt(mass: Floats) -> Floats:
    """The tally (N,) of the DOUBT event over rows (m, N) that got a subset."""
    total: Floats = (1 - row_maxima(mass)) @ mass
    return total


def expected(posterior: Floats, charges: Floats) -> Floats:
    """Each row's mean charge (n,), for charges (N,) or (n, N)."""
    if charges.ndim == 1:
        return posterior @ charges
    means: Floats = np.einsum("ij,ij->i", posterior, charges)
    return means


def sum_by(groups: Ints, values: Floats, count: int) -> Floats:
    """The sum (count, N) of the rows (n, N) in each group."""
    width = values.shape[1]
    places = (groups * width)[:, None] + np.arange(width)
    sums = np.bincount(places.ravel(), values.ravel(), count * width)
    return sums.astype(np.float64, copy=False).reshape(count, width)


def row_maxima(values: Floats) -> Floats:
    """As `values.max(axis=1)`, which is several times slower on short rows."""
    maxima: Floats = values.T.copy().max(axis=0)
    return maxima


def odds_that_keep_label(own: Floats, rivals: Floats) -> float:
    """On a row of class j, its label is charged own[j], and any other answer one of rivals[:, j].

    Any answer costs at least p_k·lead − (1 − p_k)·spread more than label k. The lead is cut by
    far more than rounding can move a cost.
    """
    least, highest = float(min(own.min(), rivals.min())), float(rivals.max())
    slack = TIE * (1 + max(highest, -least))
    lead = float((rivals - own).min()) - slack
    return lead / (highest - least + slack) if lead > 0 else 0.0
