"""A rule: all that it takes to answer a scored row, as stored in a revision."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.scoring.scores import Criterion, Posterior, Scores
from demur.rules.rule.cells import Cells, choose_by_cell
from demur.rules.rule.listed_menu import ListedMenu
from demur.rules.rule.menu import Choice
from demur.rules.rule.ranked_menu import RankedMenu
from demur.rules.rule.steering import Steering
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
    rejects_uncovered  whether uncovered rows are rejected as novel. No rule of format 1 does so
    steering     how the policy's running limits move this rule, if it has any
    cells        under limits on segments, the groups of rows that have weights of their own
    likeliest_only  no label is given that is less likely than another. Not before format 3
    priced       the exceptions to that, as places in a matrix (N, N) of likeliest class by label
    """

    menu: RankedMenu | ListedMenu
    weights: Floats
    multipliers: Floats
    cost_unit: float
    posterior: Posterior
    prior_ratio: Floats
    novel_above: float | None
    criterion: Criterion | None = None
    threshold: float = NEVER
    rejects_uncovered: bool = False
    steering: Steering | None = None
    cells: Cells | None = None
    likeliest_only: bool = False
    priced: Ints | None = None

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        """What to ask of `Model.score`, beyond what it always gives."""
        return (self.criterion,) if self.criterion else ()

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
        fields = asdict(replace(self, steering=None, cells=None))
        fields["cells"] = self.cells and self.cells.to_dict()
        fields["steering"] = self.steering and self.steering.to_dict()
        fields["menu"] = {name: _as_lists(value) for name, value in fields["menu"].items()}
        return {"format": FORMAT} | {name: _as_lists(value) for name, value in fields.items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        if stored["format"] not in range(1, FORMAT + 1):
            raise ValueError(
                f"This demur reads rules up to format {FORMAT}, not {stored['format']}."
            )
        menu = stored["menu"]
        return cls(
            menu=ListedMenu(menu["classes"], tuple(map(tuple, menu["listed"])))
            if "listed" in menu
            else RankedMenu(**menu | {"named": tuple(menu["named"])}),
            weights=np.array(stored["weights"], dtype=np.float64),
            multipliers=np.array(stored["multipliers"], dtype=np.float64),
            cost_unit=stored["cost_unit"],
            posterior=stored["posterior"],
            prior_ratio=np.array(stored["prior_ratio"], dtype=np.float64),
            novel_above=stored["novel_above"],
            criterion=stored["criterion"],
            threshold=stored["threshold"],
            rejects_uncovered=stored["format"] > 1 and stored["rejects_uncovered"],
            steering=Steering.from_dict(stored["steering"]) if stored.get("steering") else None,
            cells=Cells.from_dict(stored["cells"]) if stored.get("cells") else None,
            likeliest_only=stored["format"] > 2 and stored["likeliest_only"],
            priced=np.array(stored["priced"], dtype=np.int64) if stored.get("priced") else None,
        )


def _as_lists(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_as_lists(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
