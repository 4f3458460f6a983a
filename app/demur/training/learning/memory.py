"""How far back a new model looks.

On a steady line every row helps, and after a change the old ones mislead. A small forest tries
each length of memory on the newest held-out rows, and the longest wins unless it is clearly worse.
"""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from demur.arrays import Bools, Floats, Ints
from demur.training.learning.comparison import brier_scores
from demur.training.learning.pool import Pool, class_ranks

SHORTEST, GROWTH = 100, 3  # In rows.
FADING = 4  # A row at twice the memory's age is used with a chance of 2 to the minus this.
CLASS_ROWS = 20  # The newest of each class, which are never forgotten.
HALF_LIFE = 60  # Of a held-out row's say in the choice, in rows.
CLEARLY = 1.5  # Standard errors.
_TRIAL_TREES, _TRIAL_ROWS = 30, 4_000


def choose_memory(pool: Pool, seed: int) -> int:
    """How many of the newest rows count in full."""
    rows = len(pool.labels)
    probes = np.flatnonzero(pool.held_out & pool.from_line)
    probes = probes[probes < 8 * HALF_LIFE]
    lengths = [
        SHORTEST * GROWTH**power for power in range(9) if SHORTEST * GROWTH**power < rows / 2
    ]
    if len(probes) < 2 or not lengths:
        return rows
    lengths.append(rows)
    say = 0.5 ** (probes / HALF_LIFE)
    say /= say.sum()
    x = np.clip(pool.x, -1e30, 1e30)
    x = np.where(np.isnan(x), np.fmin.reduce(x, initial=0.0) - 1, x)
    losses = np.array([_try(pool, x, length, probes, seed) for length in lengths])
    excess = losses - losses[(losses @ say).argmin()]
    mean = excess @ say
    error = np.sqrt(np.square(excess - mean[:, None]) @ np.square(say))
    return int(np.array(lengths)[mean <= CLEARLY * error][-1])


def remembered(pool: Pool, memory: int, seed: int) -> Bools:
    """(n,) the rows within the memory, fewer and fewer of those beyond, and some of each class."""
    ages = np.arange(1, len(pool.labels) + 1)
    kept = np.random.default_rng(seed).random(len(ages)) < (memory / ages) ** FADING
    trains = np.flatnonzero(~pool.held_out)
    floor = min(CLASS_ROWS, max(3, memory // (5 * len(pool.classes))))
    kept[trains[class_ranks(pool.labels[trains]) < floor]] = True
    return np.asarray(kept)


def _try(pool: Pool, x: Floats, memory: int, probes: Ints, seed: int) -> Floats:
    train = np.flatnonzero(remembered(pool, memory, seed) & ~pool.held_out)
    forest = ExtraTreesClassifier(
        _TRIAL_TREES,
        max_features=0.5 if x.shape[1] <= 64 else "sqrt",
        min_samples_leaf=2,
        bootstrap=len(train) > _TRIAL_ROWS,
        max_samples=_TRIAL_ROWS if len(train) > _TRIAL_ROWS else None,
        random_state=seed,
    ).fit(x[train], pool.labels[train])
    posterior = np.zeros((len(probes), len(pool.classes)))
    posterior[:, forest.classes_] = forest.predict_proba(x[probes])
    return brier_scores(posterior, pool.labels[probes])
