"""The three sets of Lorieul §3.5, and the risk-coverage areas of one ensemble trained on one.

The paper draws its sets and gives no formula: these follow its text. Since P(Y = 1 | x) is known,
an area is an integral over a grid, and the only noise is that of the training and calibration rows.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit

from demur.arrays import Bools, Floats, Ints
from demur.model.scoring.criteria import Opinions
from demur.model.scoring.quality import risk_coverage_area
from demur.model.scoring.scores import CRITERIA
from demur.training.calibration import fit_rejector
from demur.training.options import Resample
from demur.training.sources.networks import Recipe, train_ensemble

POINTS = 2_000
GRID = (np.arange(POINTS) + 0.5) * 8 / POINTS - 4
RECIPE = Recipe(hidden=(16, 16), learning_rate=0.02, weight_decay=0.0, max_steps=600)
CALIBRATION_ROWS = 1_000
REJECT_COSTS = expit(np.linspace(-7, 2, 28))
PERCENTILES = (5, 10, 25, 50, 75, 90, 95)
WEIGHTED, BAYES, BAYES_OF_ENSEMBLE = "learned, eq. 10", "Bayes, eq. 2", "Bayes, eq. 11"
METHODS = (*CRITERIA, WEIGHTED, BAYES_OF_ENSEMBLE, BAYES)


@dataclass(frozen=True)
class Line:
    """A set on −4 < x < 4.

    left  how many times as dense x is below 0 as above it
    """

    name: str
    left: int
    ambiguous: bool

    def eta(self, x: Floats) -> Floats:
        """P(Y = 1 | x)."""
        return np.where(x < -2, 1.0, expit(2 * (x - 2)) if self.ambiguous else x > 2)

    def sample(self, rows: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        x = rng.uniform(0, 4, rows) - 4 * (rng.random(rows) < self.left / (self.left + 1))
        return x, (rng.random(rows) < self.eta(x)).astype(np.int64)

    def population(self) -> Ints:
        """Indices into GRID, each repeated as often as its density asks."""
        return np.repeat(np.arange(POINTS), np.where(GRID < 0, self.left, 1))


LINES = (
    Line("a: uneven, no ambiguity", 9, ambiguous=False),
    Line("b: even, ambiguous", 1, ambiguous=True),
    Line("c: uneven, ambiguous", 9, ambiguous=True),
)


@dataclass(frozen=True)
class Run:
    """One ensemble, seen on GRID.

    areas        (METHODS,)
    plane        (POINTS, 2) μ_p and v_p
    risk         (POINTS,) the probability that the ensemble's label is wrong
    percentiles  (PERCENTILES, POINTS) of the members' probabilities
    """

    areas: Floats
    plane: Floats
    risk: Floats
    percentiles: Floats


@dataclass(frozen=True)
class Results:
    """`runs` is by set, then by size, then by seed."""

    sizes: tuple[int, ...]
    runs: list[list[list[Run]]]

    def areas(self, method: str) -> Floats:
        """(sets, sizes, seeds)."""
        areas = [[[each.areas for each in seeds] for seeds in sizes] for sizes in self.runs]
        return np.array(areas)[..., METHODS.index(method)]


def run(line: Line, rows: int, seed: int, members: int, resample: Resample) -> Run:
    rng = np.random.default_rng([seed, rows])
    x, labels = line.sample(rows, rng)
    ensemble = train_ensemble(
        (x[:, None].astype(np.float32), labels),
        None,
        2,
        members=members,
        resample=resample,
        seed=seed,
        device=torch.device("cpu"),
        recipe=RECIPE,
    )
    pieces = np.split(GRID[:, None].astype(np.float32), 20)
    logits = np.concatenate([ensemble.logits(piece) for piece in pieces], axis=1)
    logits = np.moveaxis(np.moveaxis(logits, 2, 0).copy(), 0, 2)  # Sums over classes vectorise.
    opinions, eta, population = Opinions(logits), line.eta(GRID), line.population()
    plane = opinions.plane()
    risk = np.where(plane[:, 0] >= 0.5, 1 - eta, eta)

    calibration = rng.choice(population, CALIBRATION_ROWS)
    seen = plane[calibration], rng.random(CALIBRATION_ROWS) < risk[calibration]
    safeties: dict[str, Floats] = {
        name: opinions.criterion(name) for name in CRITERIA if name != "learned"
    }
    safeties["learned"] = fit_rejector(*seen).safety(plane)
    areas = {
        name: risk_coverage_area(safety[population], risk[population])
        for name, safety in safeties.items()
    }
    areas[BAYES] = least_area(np.minimum(eta, 1 - eta)[population])
    areas[BAYES_OF_ENSEMBLE] = least_area(risk[population])
    areas[WEIGHTED] = area_by_refitting(seen, plane, risk, population)
    percentiles = np.percentile(expit(logits[:, :, 1] - logits[:, :, 0]), PERCENTILES, axis=0)
    return Run(np.array([areas[name] for name in METHODS]), plane, risk, percentiles)


def least_area(risk: Floats) -> float:
    """The area when the riskiest points are rejected first, one by one even where they tie."""
    return risk_coverage_area(-np.arange(len(risk), dtype=np.float64), np.sort(risk))


def area_by_refitting(
    seen: tuple[Floats, Bools], plane: Floats, risk: Floats, population: Ints
) -> float:
    """As in §4.2: each reject cost gets a rejector of its own, and gives one point of the curve."""
    risk = risk[population]
    points = [(1.0, risk.mean())]
    for cost in REJECT_COSTS:
        answered = 1 - fit_rejector(*seen, cost).safety(plane)[population] <= cost
        if answered.any():
            points.append((answered.mean(), risk[answered].mean()))
    return float(np.interp(np.linspace(0, 1, 2_001), *zip(*sorted(points), strict=True)).mean())
