"""Finite populations with known class probabilities, and a model's opinion of each point."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from demur.arrays import Floats, Ints
from demur.model.evidence import Evidence, HeldOut
from demur.model.scoring.scores import Criterion, Scores

CLASSES = ("a", "b", "c", "d")
POINTS = 2_000
TUNE_ROWS, CERTIFY_ROWS = 400, 700
TUNE_LOTS, CERTIFY_LOTS = 60, 100
SOURCES = 50  # Kinds of lot, each with its own points.


@dataclass(frozen=True)
class Population:
    """M equally likely points.

    truth      (M, N) the true P(class | point)
    posterior  (M, N) what the model believes
    novelty    (M,) the model's novelty score
    lot_sizes  (S,) if rows come in lots: a lot picks one of S equal runs of points, and draws this
               many rows from it
    """

    truth: Floats
    posterior: Floats
    novelty: Floats
    lot_sizes: Ints | None = None

    def scores(self, points: Ints | slice) -> Scores:
        posterior = self.posterior[points]
        criteria: dict[Criterion, Floats] = {"prob_mean": posterior.max(axis=1) - 0.5}
        return Scores({"blend": posterior}, criteria, novelty=self.novelty[points])

    @cached_property
    def joint(self) -> Floats:
        """(M, N) P(point, class) for a random row, so that a large lot counts for more."""
        if self.lot_sizes is None:
            return self.truth / len(self.truth)
        weights = np.repeat(self.lot_sizes, len(self.truth) // len(self.lot_sizes))
        return self.truth * (weights / weights.sum())[:, None]

    @property
    def classes(self) -> tuple[str, ...]:
        return CLASSES[: self.truth.shape[1]]

    def draw(
        self,
        rng: np.random.Generator,
        declare_lots: bool = True,
        rows: tuple[int, int] = (TUNE_ROWS, CERTIFY_ROWS),
    ) -> Evidence:
        """Fresh tune and certify `rows`. Without `declare_lots`, lots pass for independent rows."""
        sizes = rows if self.lot_sizes is None else (TUNE_LOTS, CERTIFY_LOTS)
        tune, certify = (self._held_out(size, rng) for size in sizes)
        if not declare_lots:
            tune, certify = replace(tune, lots=None), replace(certify, lots=None)
        return Evidence(self.classes, self.posterior.mean(axis=0), tune, certify)

    def _held_out(self, units: int, rng: np.random.Generator) -> HeldOut:
        if self.lot_sizes is None:
            lots, points = None, rng.integers(len(self.truth), size=units)
        else:
            run = len(self.truth) // len(self.lot_sizes)
            sources = rng.integers(len(self.lot_sizes), size=units)
            lots = np.repeat(np.arange(units), self.lot_sizes[sources])
            points = sources[lots] * run + rng.integers(run, size=len(lots))
        edges = self.truth[points].cumsum(axis=1)[:, :-1]
        labels = (rng.random((len(points), 1)) > edges).sum(axis=1)
        return HeldOut(self.scores(points), labels, lots)


def ordinary(sharpening: float = 1.15) -> Population:
    """The model's logits are the true ones, with noise, times `sharpening`."""
    rng = np.random.default_rng(1)
    logits = 3.5 * rng.standard_normal((POINTS, len(CLASSES)))
    believed = sharpening * (logits + 0.4 * rng.standard_normal(logits.shape))
    novelty = rng.permutation(POINTS) / POINTS
    return Population(softmax(logits, axis=1), softmax(believed, axis=1), novelty)


def overconfident() -> Population:
    return ordinary(sharpening=2.5)


def tied() -> Population:
    """Forty different rows, so that each is repeated many times in every sample."""
    whole = ordinary()
    return Population(whole.truth[:40], whole.posterior[:40], np.zeros(40))


def in_lots(ordinary_size: int = 15, spoilt_size: int = 15) -> Population:
    """One lot in ten is spoilt: seven in ten of its rows are not of the class they look like."""
    whole = ordinary()
    spoilt = np.arange(SOURCES) % 10 == 0
    share = np.repeat(0.7 * spoilt, POINTS // SOURCES)[:, None]
    truth = (1 - share) * whole.truth + share * np.roll(whole.truth, 1, axis=1)
    return replace(whole, truth=truth, lot_sizes=np.where(spoilt, spoilt_size, ordinary_size))


def in_uneven_lots() -> Population:
    """The spoilt lots are also the large ones."""
    return in_lots(ordinary_size=10, spoilt_size=40)
