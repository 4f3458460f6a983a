"""Jrad's general form: the answers are a list of options, each with its own row of charges."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.rules.rule.menu import (
    DOUBT,
    KINDS,
    LABEL,
    REJECT,
    SUBSET,
    TIE,
    Choice,
    Menu,
    Option,
    charges_by_class,
    doubt,
    expected,
    odds_that_keep_label,
    row_maxima,
    sum_by,
)
from demur.rules.rule.ranked_menu import RankedMenu


@dataclass(frozen=True)
class ListedMenu(Menu):
    """Option i is event i + 1. The option that holds every class is the reject."""

    classes: int
    listed: tuple[tuple[int, ...], ...]

    @cached_property
    def _kinds(self) -> Ints:
        return np.select([self._sizes == self.classes, self._sizes == 1], [REJECT, LABEL], SUBSET)

    @cached_property
    def _members(self) -> Bools:
        members = np.zeros((len(self.listed), self.classes), dtype=bool)
        for row, option in zip(members, self.listed, strict=True):
            row[list(option)] = len(option) < self.classes
        return members

    @cached_property
    def _sizes(self) -> Ints:
        return np.array([len(option) for option in self.listed])

    @property
    def rejects(self) -> bool:
        return bool((self._kinds == REJECT).any())

    @cached_property
    def label_options(self) -> Ints:
        return np.asarray(self._is_label_of.argmax(axis=0))

    @cached_property
    def _is_label_of(self) -> Bools:
        return np.asarray(self._members & (self._kinds == LABEL)[:, None])

    def translate(self, ranked: RankedMenu, charges: Floats) -> Floats:
        """Charges on the events of `ranked`, as charges on these options."""
        return self.from_matrix(charges_by_class(ranked, charges, ranked.fold(self._members)))

    def from_matrix(self, matrix: Floats) -> Floats:
        """An (I, N) matrix as charges."""
        return np.insert(matrix, DOUBT, 0.0, axis=0)

    def unlikely_labels(self, joint: Floats) -> Bools:
        return joint < row_maxima(joint * self._is_label_of.any(axis=0))[:, None]

    def choose(
        self, weights: Floats, posterior: Floats, barred: Bools, unlikely: Bools | None = None
    ) -> Choice:
        option = (self._costs(weights, posterior, unlikely) + TIE * self._sizes).argmin(axis=1)
        option[barred] = (self._kinds == REJECT).argmax()
        return self._choice(option)

    def sure_odds(self, weights: Floats) -> float:
        if np.count_nonzero(self._kinds == LABEL) < self.classes:
            return 0.0
        charges = weights[1:]
        charges = charges + np.minimum(weights[DOUBT], 0) * (self._kinds == SUBSET)[:, None]
        rivals = np.where(self._is_label_of, charges.max(axis=0), charges)
        return odds_that_keep_label(charges[self.label_options, np.arange(self.classes)], rivals)

    def fold(self, members: Bools) -> Choice:
        options = {each.tobytes(): index for index, each in enumerate(self._members)}
        option = np.array([options.get(each.tobytes(), -1) for each in members], np.int64)
        if (option < 0).any():
            raise ValueError("An answer is not among this menu's options.")
        return self._choice(option)

    def unfold(self, choice: Choice) -> tuple[Ints, Bools]:
        return self._kinds[choice.option], self._members[choice.option]

    def examples(self) -> Choice:
        return self._choice(np.arange(len(self.listed)))

    def tally(self, choice: Choice, mass: Floats) -> Floats:
        columns = [np.bincount(choice.option, column, len(self.listed)) for column in mass.T]
        tally = self.from_matrix(np.stack(columns, axis=1).astype(np.float64))
        tally[DOUBT] = doubt(mass[choice.rows])
        return tally

    def tally_by_cell(self, choice: Choice, mass: Floats, cells: Ints, count: int) -> Floats:
        tally = sum_by((choice.option + 1) * count + cells, mass, (len(self.listed) + 1) * count)
        tally, inside = tally.reshape(-1, count, self.classes), mass[choice.rows]
        tally[DOUBT] = sum_by(cells[choice.rows], (1 - row_maxima(inside))[:, None] * inside, count)
        return tally

    def losses(self, charges: Floats, choice: Choice, labels: Ints) -> Floats:
        return charges[choice.option + 1, labels]

    def extremes(self, charges: Floats) -> tuple[Floats, Floats]:
        return charges[1:].min(axis=0), charges[1:].max(axis=0)

    def options(
        self, weights: Floats, posterior: Floats, count: int, unlikely: Bools | None = None
    ) -> list[Option]:
        barred = None if unlikely is None else unlikely[None]
        [costs] = self._costs(weights, posterior[None], barred)
        return [
            Option(
                KINDS[self._kinds[index]],
                tuple(np.flatnonzero(self._members[index]).tolist()),
                float(costs[index]),
            )
            for index in np.argsort(self._sizes, kind="stable")
            if costs[index] < np.inf
        ]

    def _choice(self, option: Ints) -> Choice:
        rows = np.flatnonzero(self._kinds[option] == SUBSET)
        return Choice(option, rows, self._members[option[rows]])

    def _costs(self, weights: Floats, posterior: Floats, unlikely: Bools | None) -> Floats:
        if weights.ndim == 3:
            costs: Floats = np.einsum("ij,fij->if", posterior, weights[1:])
        else:
            costs = posterior @ weights[1:].T
        if weights[DOUBT].any():
            surcharge = (1 - row_maxima(posterior)) * expected(posterior, weights[DOUBT])
            costs += surcharge[:, None] * (self._kinds == SUBSET)
        if unlikely is not None:
            costs[unlikely[:, self._members.argmax(axis=1)] & (self._kinds == LABEL)] = np.inf
        return costs
