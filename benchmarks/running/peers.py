"""Other ways to keep an error limit from audits, each over a grid of S settings and R runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from demur.arrays import Bools, Floats, Ints

LOT = 25
_STEPS = np.geomspace(1e-5, 0.1, 9)
_AIMS = (0.5, 0.7, 0.85, 0.95, 1.0)  # Shares of the limit.
_CLEARANCES = (5, 10, 20, 35, 50, 75, 100, 150, 200, 300, 500, 1_000)
_DOUBTED = np.arange(0, 0.85, 0.1)  # Shares of the held-out rows that a fixed threshold holds.


@dataclass(frozen=True)
class Trial:
    """n parts, in whole lots.

    posterior  (n, N) and the true `labels` (n,)
    novel      (n,) the parts that the novelty gate holds. A peer may use it or not
    audits     (R, n) drawn with the chance `audit`
    held_out   (m, N) the posterior of the rows to calibrate on, and their `held_out_labels` (m,)
    """

    posterior: Floats
    labels: Ints
    novel: Bools
    audits: Bools
    audit: float
    limit: float
    held_out: Floats
    held_out_labels: Ints

    def lots(self) -> Iterator[slice]:
        return (slice(start, start + LOT) for start in range(0, len(self.labels), LOT))

    @property
    def wrong(self) -> Bools:
        return np.asarray(self.posterior.argmax(axis=1) != self.labels)

    @property
    def sureness(self) -> Floats:
        """(n,) the share of the held-out rows of which the model is less sure."""
        return _ranks(self.posterior.max(axis=1), self.held_out.max(axis=1))


class Tally(NamedTuple):
    """(..., R, lots) each: the wrong answers, and the parts that were held, audits included."""

    wrong: Ints
    held: Ints


def adaptive_conformal(trial: Trial) -> Tally:
    """Gibbs and Candès: α follows the misses of the sets. Only a set of one class is an answer."""
    step, aim, gate = _grid(_STEPS, _AIMS, (False, True))
    rows = np.arange(len(trial.held_out))
    p_values = _ranks(trial.posterior, trial.held_out[rows, trial.held_out_labels])
    second, first = np.sort(p_values, axis=1)[:, -2:].T
    truth, wrong = p_values[np.arange(len(p_values)), trial.labels], trial.wrong
    target = aim * trial.limit
    alpha, lots = np.tile(target, (1, len(trial.audits), 1)), []
    for lot in trial.lots():
        gated, audit = gate & trial.novel[lot], trial.audits[:, lot]
        answered = (first[lot] > alpha) & (second[lot] <= alpha) & ~gated
        missed = (truth[lot] <= alpha) & ~gated
        misses = _count(missed & ~answered) + _count(missed & answered & audit) / trial.audit
        alpha = alpha + step * (LOT * target - misses)
        lots.append((_count(answered & wrong[lot]), _count(~answered | audit)))
    return _tally(lots)


def adaptive_threshold(trial: Trial) -> Tally:
    """The same update on a threshold of sureness, which follows only the wrong answers."""
    step, aim, gate = _grid(_STEPS, _AIMS, (False, True))
    sureness, wrong, target = trial.sureness, trial.wrong, aim * trial.limit
    order = np.argsort(-trial.held_out.max(axis=1))
    errors = np.cumsum((trial.held_out.argmax(axis=1) != trial.held_out_labels)[order]) / len(order)
    start = 1 - np.searchsorted(errors, target, side="right") / len(order)
    threshold, lots = np.tile(start, (1, len(trial.audits), 1)), []
    for lot in trial.lots():
        audit = trial.audits[:, lot]
        answered = (sureness[lot] > threshold) & ~(gate & trial.novel[lot])
        faults = answered & wrong[lot]
        threshold = threshold + step * (_count(faults & audit) / trial.audit - LOT * target)
        lots.append((_count(faults), _count(~answered | audit)))
    return _tally(lots)


def continuous_sampling(trial: Trial) -> Tally:
    """Dodge's CSP-1 behind a fixed threshold: after a find, screen until so many are right."""
    clearance, doubted, gate = _grid(_CLEARANCES, _DOUBTED, (False, True))
    sureness, wrong, lots = trial.sureness, trial.wrong, []
    right_in_a_row = np.tile(clearance, (1, len(trial.audits), 1))
    for lot in trial.lots():
        offered = (sureness[lot] > doubted) & ~(gate & trial.novel[lot])
        faults, audit = offered & wrong[lot], trial.audits[:, lot]
        screens = right_in_a_row < clearance
        found = faults & (screens | audit)
        since = found[..., ::-1].argmax(axis=-1, keepdims=True)
        right_in_a_row = np.where(_count(found) > 0, since * screens, right_in_a_row + LOT)
        lots.append((_count(faults & ~screens), _count(~offered | screens | audit)))
    return _tally(lots)


def _grid(*axes: object) -> list[np.ndarray]:
    """For each axis, its value in every setting (S, 1, 1)."""
    settings = product(*map(np.asarray, axes))
    return [np.array(values)[:, None, None] for values in zip(*settings, strict=True)]


def _ranks(values: Floats, among: Floats) -> Floats:
    return (1 + np.searchsorted(np.sort(among), values, side="right")) / (1 + len(among))


def _count(flags: Bools) -> Ints:
    return np.asarray(flags.sum(axis=-1, keepdims=True, dtype=np.int8))


def _tally(lots: list[tuple[Ints, Ints]]) -> Tally:
    return Tally(*(np.concatenate(each, axis=-1) for each in zip(*lots, strict=True)))
