"""The scorer of a fit with folds: each row is scored by the model of one fold.

Out-of-fold rows show how the folds' models fare one at a time. Their average would be less sure
than any of them, and send more rows to review than those rows did. So a new row goes to a single
model too, picked by a hash of its values, and its scores are distributed like theirs.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.coverage import Coverage
from demur.model.scoring.scorer import Scorer
from demur.model.scoring.scores import Criterion, Scores, join_scores


@dataclass(frozen=True)
class FoldScorer(Scorer):
    """The fields of a plain scorer are those of the first fold. They only describe the model."""

    folds: tuple[Scorer, ...] = ()

    @classmethod
    def of(cls, folds: Sequence[Scorer]) -> Scorer:
        """One scorer for all of these. A single one is its own."""
        first = folds[0]
        if len(folds) == 1:
            return first
        return cls(first.sources, first.scaler, first.calibration, first.coverage, tuple(folds))

    def never_missing(self, features: int) -> Bools:
        return np.asarray(np.all([fold.never_missing(features) for fold in self.folds], axis=0))

    def coverage_of(self, row: Floats) -> Coverage | None:
        return self.folds[pick_folds(row[None], len(self.folds)).item()].coverage

    def uncovered_columns(self, x: Floats) -> Bools:
        found = np.zeros(x.shape, bool)
        for fold, rows in self._deal(x):
            found[rows] = fold.uncovered_columns(x[rows])
        return found

    def score(self, x: Floats, criteria: Collection[Criterion] = ()) -> Scores:
        dealt = list(self._deal(x))
        if len(dealt) <= 1:
            return (dealt[0][0] if dealt else self.folds[0]).score(x, criteria)
        scores = join_scores([fold.score(x[rows], criteria) for fold, rows in dealt])
        return scores.take(np.concatenate([rows for _, rows in dealt]).argsort())

    def _deal(self, x: Floats) -> Iterator[tuple[Scorer, Ints]]:
        picks = pick_folds(x, len(self.folds))
        for pick in np.unique(picks):
            yield self.folds[pick], np.flatnonzero(picks == pick)


def folds_of(scorer: Scorer) -> tuple[Scorer, ...]:
    """The plain scorers that make this one up."""
    return scorer.folds if isinstance(scorer, FoldScorer) else (scorer,)


def pick_folds(x: Floats, folds: int) -> Ints:
    """(n,) the fold of each row (n, d), the same on any machine and for its FP32 rounding."""
    with np.errstate(over="ignore"):
        singles = np.where(np.isnan(x), np.inf, x).astype("<f4")
    singles += 0  # −0 + 0 = 0
    digests = b"".join(blake2b(row.tobytes(), digest_size=4).digest() for row in singles)
    return np.frombuffer(digests, "<u4").astype(np.int64) % folds
