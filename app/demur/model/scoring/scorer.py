"""A model's sources and their calibration: the one path from encoded rows to their scores."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import TypeVar

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.model.coverage import Coverage
from demur.model.scoring.calibration import Calibration
from demur.model.scoring.inputs import Scaler
from demur.model.scoring.scores import Criterion, Scores, join_scores
from demur.model.sources.external import ExternalScores
from demur.model.sources.mixtures import Densities
from demur.model.sources.networks import Networks
from demur.model.sources.protocol import Chunk, Output, Source
from demur.model.sources.trees import Forest, Trees

CHUNK_ROWS = 1024  # A chunk should be long enough to spread the cost of each call,
CHUNK_VALUES = 2**21  # and its memory be bounded however large the model.

S = TypeVar("S", bound=Source)

# Every kind of source. A blend stores its weights in this order, so a new kind goes at the end.
SOURCES: tuple[type[Source], ...] = (ExternalScores, Networks, Densities, Trees, Forest)


@dataclass(frozen=True)
class Scorer:
    """A model gives the scores that its sources allow.

    sources   in the order of `SOURCES`, which is that of the blend's weights
    scaler    None if no source needs standardised rows
    coverage  None if the features are another model's probabilities
    """

    sources: tuple[Source, ...] = ()
    scaler: Scaler | None = None
    calibration: Calibration = field(default_factory=Calibration)
    coverage: Coverage | None = None

    def source(self, kind: type[S]) -> S | None:
        """The source of this kind, if the model has one."""
        return next((source for source in self.sources if isinstance(source, kind)), None)

    def never_missing(self, features: int) -> Bools:
        """(d,) the numbers that every train row had. The networks' inputs keep that record."""
        networks = self.source(Networks)
        return networks.inputs.never_missing(features) if networks else np.zeros(features, bool)

    def coverage_of(self, row: Floats) -> Coverage | None:
        """What is ordinary for the model that scores this row (d,)."""
        return self.coverage

    def uncovered_columns(self, x: Floats) -> Bools:
        """(n, d) the cells for which a row is `uncovered`."""
        return self.coverage.uncovered(x) if self.coverage else np.zeros(x.shape, bool)

    def score(self, x: Floats, criteria: Collection[Criterion] = ()) -> Scores:
        """Scores of the rows x (n, d), with these criteria beside those of every decision."""
        if len(x) <= self._chunk_rows:
            scores = self.calibration.scores(self.evaluate(x), criteria)
            if self.coverage is None:
                return scores
            return replace(scores, uncovered=np.asarray(self.coverage.uncovered(x).any(axis=1)))
        return join_scores([self.score(chunk, criteria) for chunk in self.chunks(x)])

    def chunks(self, x: Floats) -> list[Floats]:
        """The rows in pieces of a size that suits `evaluate`."""
        return [x[start : start + self._chunk_rows] for start in range(0, len(x), self._chunk_rows)]

    def evaluate(self, x: Floats) -> dict[str, Output]:
        """What each source says of one chunk of rows, by the source's name."""
        z = self.scaler.standardise(x) if self.scaler else x
        chunk = Chunk(x, z, x)
        if (missing := np.isnan(x)).any():
            mean = self.scaler.center if self.scaler else x
            chunk = Chunk(
                x, z, np.where(missing & self.never_missing(x.shape[1]), mean, x), missing
            )
        return {source.name: source.evaluate(chunk) for source in self.sources}

    @cached_property
    def _chunk_rows(self) -> int:
        widest = max((source.values_per_row for source in self.sources), default=1)
        return max(1, min(CHUNK_ROWS, CHUNK_VALUES // widest))


@dataclass(frozen=True)
class FoldScorer(Scorer):
    """The scorer of a fit with folds: each row is scored by the model of one fold.

    Out-of-fold rows show how the folds' models fare one at a time. Their average would be less sure
    than any of them, and send more rows to review than those rows did. So a new row goes to a
    single model too, picked by a hash of its values, and its scores are distributed like theirs.

    The fields of a plain scorer are those of the first fold. They only describe the model.
    """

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
