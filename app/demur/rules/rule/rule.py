"""A rule: all that it takes to answer a scored row, as stored in a revision."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from demur.arrays import Bools, Floats
from demur.model.scoring.scores import Criterion, Posterior, Scores
from demur.rules.rule.cells import Cells, choose_by_cell
from demur.rules.rule.listed_menu import ListedMenu
from demur.rules.rule.menu import Choice
from demur.rules.rule.ranked_menu import RankedMenu
from demur.rules.rule.steering import Control, Steering
from demur.rules.rule.stored import StoredFloats, StoredInts
from demur.tables.schema.segments import NO_SEGMENTS, Segments

FORMAT = 3
NEVER, ALWAYS = -1e300, 1e300  # Thresholds that reject no row and every row; JSON has no infinity.


@dataclass(frozen=True, eq=False)
class Rule:
    """Answer with the option that minimises Σ_j p_j·weights[event, j] (Jrad, eq. 2).

    weights      (F, N) c + μ·α, in units of `cost_unit`, with any change of priors folded in
    multipliers  (K,) μ, in the policy's own cost units
    prior_ratio  (N,) the line's class shares over those that the posterior assumes
    novel_above  rows of higher novelty are rejected
    threshold    with a `criterion`, the likeliest label is given unless the criterion is lower
    rejects_uncovered  whether uncovered rows are rejected as novel
    steering     how the policy's running limits move this rule, if it has any
    cells        under limits on segments, the groups of rows that have weights of their own
    likeliest_only  no label is given that is less likely than another
    priced       the exceptions to that, as places in a matrix (N, N) of likeliest class by label
    """

    menu: RankedMenu | ListedMenu
    weights: StoredFloats
    multipliers: StoredFloats
    cost_unit: float
    posterior: Posterior
    prior_ratio: StoredFloats
    novel_above: float | None
    criterion: Criterion | None = None
    threshold: float = NEVER
    rejects_uncovered: bool = False
    steering: Steering | None = None
    cells: Cells | None = None
    likeliest_only: bool = False
    priced: StoredInts | None = None

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        """What to ask of `Model.score`, beyond what it always gives."""
        return (self.criterion,) if self.criterion else ()

    @property
    def controls(self) -> tuple[Control, ...]:
        return self.steering.controls if self.steering else ()

    @property
    def segments(self) -> Segments:
        """Its model's, if it treats them differently."""
        return self.cells.segments if self.cells else NO_SEGMENTS

    def novel(self, scores: Scores) -> Bools:
        if self.novel_above is None or scores.novelty is None:
            novel = np.zeros(len(scores.posteriors[self.posterior]), dtype=bool)
        else:
            novel = scores.novelty > self.novel_above
        if self.rejects_uncovered and scores.uncovered is not None:
            novel |= scores.uncovered
        if self.cells and self.cells.barred:
            novel |= self.cells.is_barred[self.cells.of(scores)]
        return novel

    def unlikely(self, posterior: Floats) -> Bools | None:
        """The labels (n, N) that are not for these rows, whatever they would cost."""
        if not self.likeliest_only:
            return None
        unlikely = self.menu.unlikely_labels(joint := posterior * self.prior_ratio)
        if self.priced is not None:
            is_priced = np.zeros((self.menu.classes,) * 2, bool)
            is_priced.put(self.priced, True)
            unlikely &= ~is_priced[joint.argmax(axis=1)]
        return unlikely

    def screened(self, scores: Scores) -> Bools:
        """The rows that are rejected because a running limit screens. As solved, none are."""
        return np.zeros(len(scores.posteriors[self.posterior]), dtype=bool)

    def choose(self, scores: Scores) -> Choice:
        """The one way to an answer: the solver, the certificate and the server all come here."""
        posterior, novel = scores.posteriors[self.posterior], self.novel(scores)
        if self.criterion is None:
            return self._cheapest(self.weights, scores, novel)
        assert isinstance(self.menu, RankedMenu)
        option = (posterior * self.prior_ratio).argmax(axis=1)
        option[novel | (scores.criteria[self.criterion] < self.threshold)] = self.menu.classes
        return self.menu.without_subsets(option)

    def _cheapest(self, weights: Floats, scores: Scores, barred: Bools) -> Choice:
        posterior = scores.posteriors[self.posterior]
        unlikely = self.unlikely(posterior)
        if self.cells is None:
            return self.menu.choose(weights, posterior, barred, unlikely)
        return choose_by_cell(
            self.menu, weights, posterior, barred, self.cells.of(scores), unlikely
        )

    def towards(self, other: Self, share: float) -> Self:
        """The rule that lies `share` of the way from this one to `other`."""
        return replace(
            self,
            weights=self.weights + share * (other.weights - self.weights),
            multipliers=self.multipliers + share * (other.multipliers - self.multipliers),
            threshold=self.threshold + share * (other.threshold - self.threshold),
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON, from which `from_dict` gives back the same rule bit for bit."""
        fields: dict[str, Any] = _STORED.dump_python(self, mode="json")
        return {"format": FORMAT} | fields

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "Rule":
        """Where an earlier format lacks a field, its default is how those rules behave."""
        if stored["format"] not in range(1, FORMAT + 1):
            raise ValueError(
                f"This demur reads rules up to format {FORMAT}, not {stored['format']}."
            )
        return _STORED.validate_python(stored)


_STORED = TypeAdapter(Rule)
