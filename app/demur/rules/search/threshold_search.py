"""Rules that give the likeliest label, or reject where a criterion is low (Lorieul, eq. 9)."""

from dataclasses import replace

import numpy as np

from demur.arrays import Floats
from demur.rules.rule.ranked_menu import REJECTED
from demur.rules.rule.rule import ALWAYS, NEVER
from demur.rules.search.reference import NOISE, Found, Reference


class ThresholdSearch:
    """Tries every threshold that falls between two reference rows, by cumulative sums."""

    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        rule, posterior = reference.unconstrained, reference.posterior
        assert rule.criterion is not None
        criterion = reference.scores.criteria[rule.criterion]
        order = np.argsort(criterion, kind="stable")
        ranked = criterion[order]
        # Noise scales with a score's distance from where it saturates: at 0, or at its top.
        noise = NOISE * np.minimum(np.abs(ranked), ranked[-1] - ranked)[:-1] + 1e-12
        cuts = np.flatnonzero(np.diff(ranked) > 2 * noise)
        self._thresholds = np.concatenate(
            [[NEVER], (ranked[cuts] + ranked[cuts + 1]) / 2, [ALWAYS]]
        )
        rejected = np.concatenate([[0], cuts + 1, [len(ranked)]])
        choice = rule.choose(reference.scores)

        def by_threshold(linear: Floats) -> Floats:
            charges = linear.reshape(rule.weights.shape)
            kept = np.zeros(len(posterior))
            for truth in np.flatnonzero(charges.any(axis=0)):
                labels = np.full(len(posterior), truth)
                kept += posterior[:, truth] * rule.menu.losses(charges, choice, labels)
            turned_down = np.append(0, (posterior @ charges[REJECTED])[order].cumsum())
            answered = np.append(kept[order][::-1].cumsum()[::-1], 0)
            total: Floats = (turned_down + answered)[rejected]
            return total

        self._costs = by_threshold(reference.cost)
        self._rates = np.zeros((len(rejected), len(reference.numerators)))
        for index, is_plain in enumerate(reference.is_plain):
            per = 1 if is_plain else np.maximum(by_threshold(reference.denominators[index]), 1e-300)
            self._rates[:, index] = by_threshold(reference.numerators[index]) / per

    def is_possible(self, limits: Floats) -> bool:
        return self.find(limits) is not None

    def find(self, limits: Floats, leeway: Floats | None = None) -> Found | None:
        costs = np.where(self.reference.keeps(self._rates, limits), self._costs, np.inf)
        if costs.min() == np.inf:
            return None
        threshold = float(self._thresholds[costs.argmin()])
        return self.reference.found(replace(self.reference.unconstrained, threshold=threshold))
