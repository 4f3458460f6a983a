"""Many rules on the same rows, of which only the doubtful ones are put to each rule.

A row's *odds* are its other classes' probability over its likeliest class's. Below odds that a
rule's weights set, the rule is sure to give the likeliest label. Most rows are that sure, so they
are tallied once, and `Rule.choose` answers the rest.
"""

import math
from bisect import bisect_left
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demur.arrays import Floats, Ints
from demur.model.scoring.scores import Scores
from demur.rules.rule.menu import Choice
from demur.rules.rule.rule import Rule

_FEWEST_ROWS = 400  # Ranking fewer costs more than it saves.
_STEP = 1.25  # From one size of the doubtful part to the next.


@dataclass(frozen=True)
class _Split:
    """The doubtful `rows` with their scores and mass, and the sure rows' labels and tally.

    `labels` (n,) are in the menu's numbering, and mean nothing on a doubtful row.
    """

    rows: Ints
    scores: Scores
    mass: Floats
    labels: Ints
    sure_tally: Floats


class RuleAnswers:
    """One rule's answers to all the rows."""

    def __init__(self, rule: Rule, split: _Split) -> None:
        self._menu, self._split, self._doubtful = rule.menu, split, rule.choose(split.scores)
        self._cells = rule.cells

    @cached_property
    def tally(self) -> Floats:
        if cells := self._cells:
            rows = self._split.mass, cells.of(self._split.scores), cells.count
            return self._menu.tally_by_cell(self._doubtful, *rows)
        return self._menu.tally(self._doubtful, self._split.mass) + self._split.sure_tally

    @cached_property
    def choice(self) -> Choice:
        option, rows = self._split.labels.copy(), self._split.rows
        option[rows] = self._doubtful.option
        return Choice(option, rows[self._doubtful.rows], self._doubtful.members)


class RankedRows:
    """Row i is of class j with weight mass[i, j], which is at most 1.

    The mass is rounded so that its sums are exact. Rules that answer alike then have equal
    tallies, wherever the rows were split for each.
    """

    def __init__(self, scores: Scores, mass: Floats) -> None:
        scale = 2.0 ** (53 - len(mass).bit_length())
        self._scores, self._mass = scores, np.rint(mass * scale) / scale
        rows = np.arange(len(mass))
        self._whole = _Split(rows, scores, self._mass, rows, np.zeros(()))
        self._rankings: dict[Hashable, _Ranking] = {}

    def answer(self, rule: Rule) -> RuleAnswers:
        if rule.criterion is not None or rule.cells or len(self._mass) < _FEWEST_ROWS:
            return RuleAnswers(rule, self._whole)
        family = (
            rule.menu,
            rule.posterior,
            rule.novel_above,
            rule.rejects_uncovered,
            rule.likeliest_only,
            None if rule.priced is None else rule.priced.tobytes(),
        )
        if (ranking := self._rankings.get(family)) is None:
            ranking = self._rankings[family] = _Ranking(rule, self._scores, self._mass)
        return RuleAnswers(rule, ranking.split(rule.menu.sure_odds(rule.weights)))


class _Ranking:
    """The rows from the most doubtful on, for all rules that differ from `rule` in weights only."""

    def __init__(self, rule: Rule, scores: Scores, mass: Floats) -> None:
        self._rule = rule
        posterior = scores.posteriors[rule.posterior]
        likeliest = posterior.argmax(axis=1)
        top = posterior[np.arange(len(posterior)), likeliest]
        odds = posterior @ np.ones(posterior.shape[1]) / top - 1
        odds[rule.novel(scores)] = np.inf
        if (unlikely := rule.unlikely(posterior)) is not None:  # Under priors it may be another.
            odds[unlikely[np.arange(len(posterior)), likeliest]] = np.inf
        self._order = order = np.argsort(-odds)
        self._labels = rule.menu.label_options[likeliest]
        self._posterior, self._mass = posterior.take(order, axis=0), mass.take(order, axis=0)
        self._novelty = None if scores.novelty is None else scores.novelty[order]
        self._uncovered = None if scores.uncovered is None else scores.uncovered[order]

        steps = math.floor(math.log(len(order) / 32, _STEP))
        self._sizes = [int(len(order) / _STEP**step) for step in range(steps, 0, -1)]
        # The highest odds among the sure rows, by rising size of the doubtful part, negated.
        self._cuts: list[float] = (-odds[order[self._sizes]]).tolist()
        self._sizes.append(len(order))
        self._splits: dict[int, _Split] = {}

    def split(self, sure_odds: float) -> _Split:
        """The smallest doubtful part that leaves no sure row with higher odds than these."""
        level = bisect_left(self._cuts, -sure_odds) if sure_odds > 0 else len(self._cuts)
        if level not in self._splits:
            self._splits[level] = self._split_at(self._sizes[level])
        return self._splits[level]

    def _split_at(self, size: int) -> _Split:
        scores = Scores(
            {self._rule.posterior: self._posterior[:size]},
            novelty=None if self._novelty is None else self._novelty[:size],
            uncovered=None if self._uncovered is None else self._uncovered[:size],
        )
        no_subsets = np.zeros((0, self._mass.shape[1]), dtype=bool)
        sure = Choice(self._labels[self._order[size:]], self._order[:0], no_subsets)
        tally = self._rule.menu.tally(sure, self._mass[size:])
        return _Split(self._order[:size], scores, self._mass[:size], self._labels, tally)
