"""Which solved rules are worth a test, and how far along them the tests are likely to get.

The tests stop at the first failure, so a rule is reached only if every limit passes at the least
safety that it has had so far. Nothing here looks at a certify row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from demur.arrays import Floats, Ints
from demur.rules.certify.pass_chance import PassEstimate
from demur.rules.search.reference import Found

# A refusal is preferred to a rule that costs this many times as much as a typical one.
_DEAREST = 2.5
# The typical rule is the one that this share of the accepted solves would reach.
_TYPICAL = 0.4
# No rule is too dear for costing this much more, in units of the policy's typical cost.
_NEGLIGIBLE = 0.005


@dataclass(frozen=True, eq=False)
class Stop:
    """A solved rule, with the forecast of each constraint that will be tested."""

    found: Found
    estimates: dict[int, PassEstimate]
    tune_cost: float

    @property
    def cost(self) -> float:
        """The posterior may be biased and the tune labels are noisy, so both have a say."""
        return (self.found.cost + self.tune_cost) / 2

    @cached_property
    def log_chances(self) -> Floats:
        """Of passing each test."""
        return np.asarray(log_ndtr([estimate.safety for estimate in self.estimates.values()]))

    @cached_property
    def log_chance(self) -> float:
        """Of passing every test."""
        return float(self.log_chances.sum())


def position(stops: list[Stop], share: float) -> float:
    """How many stops past the first the tests get, in `share` of the solves that are accepted."""
    chances = _reach(np.array([stop.log_chances for stop in stops]))
    return float(np.interp(-share * chances[0], -chances, np.arange(len(stops))))


def undominated(stops: list[Stop]) -> list[Stop]:
    """From the safest on, each cheaper than the one before.

    Of stops that answer alike, the least strained is kept: another may sit on a tie.
    """

    def rank(stop: Stop) -> tuple[float, float, float]:
        return stop.found.cost, -stop.log_chance, float(stop.found.rule.multipliers.sum())

    kept: list[Stop] = []
    for stop in sorted(stops, key=rank):
        if not kept or stop.log_chance > kept[-1].log_chance:
            kept.append(stop)
    return kept[::-1]


def cost_cap(stops: list[Stop]) -> float:
    """The most that a rule may cost, beside those of a sequence that it would begin."""
    costs = [stop.cost for stop in stops]
    typical = float(np.interp(position(stops, _TYPICAL), np.arange(len(stops)), costs))
    negligible = _NEGLIGIBLE * stops[0].found.rule.cost_unit
    return typical + max((_DEAREST - 1) * abs(typical), negligible)


def in_order(solved: list[Stop]) -> list[Stop]:
    """The sequence to test. It begins with the safest rule that is not too dear."""
    stops = undominated(solved)
    cap = cost_cap(stops)
    while len(stops) > 1 and stops[0].cost > cap:
        stops = stops[1:]
    return _without_detours(stops, cap + stops[0].found.cost - stops[0].cost)


def _without_detours(stops: list[Stop], refusal_cost: float) -> list[Stop]:
    """Drop each stop that risks more than it saves, by straining a limit that later ones do not."""
    costs = np.array([stop.found.cost for stop in stops])
    log_chances = np.array([stop.log_chances for stop in stops])

    def savings(sequences: Ints) -> Floats:
        """What each of some sequences (·, S) is expected to save over a refusal."""
        chances, saved = _reach(log_chances[sequences]), refusal_cost - costs[sequences]
        saved[:, 1:] -= saved[:, :-1].copy()
        return np.asarray((chances * saved).sum(axis=1))

    kept = np.arange(len(stops))
    saving = savings(kept[None])[0]
    while len(kept) > 1:
        places = np.arange(len(kept))
        shorter = kept[places[:-1] + (places[:-1] >= places[:, None])]  # Row i lacks stop i.
        shorter_savings = savings(shorter)
        best = shorter_savings.argmax()
        if shorter_savings[best] <= saving * (1 + 1e-3):
            break
        kept, saving = shorter[best], shorter_savings[best]
    return [stops[index] for index in kept]


def _reach(log_chances: Floats) -> Floats:
    """The chance (·, S) that each stop of a sequence passes, and all those before it."""
    return np.asarray(np.exp(np.minimum.accumulate(log_chances, axis=-2).sum(axis=-1)))
