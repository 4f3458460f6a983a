"""A model's sources and their calibration: the one path from encoded rows to their scores."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from demur.arrays import Bools, Floats
from demur.model.coverage import Coverage
from demur.model.scoring.calibration import Calibration
from demur.model.scoring.inputs import Scaler
from demur.model.scoring.scores import Criterion, Scores, join_scores
from demur.model.sources.ensemble import BLOCK_ROWS
from demur.model.sources.networks import Networks
from demur.model.sources.protocol import Chunk, Output, Source

CHUNK_ROWS = 1024  # A chunk should be long enough to spread the cost of each call,
CHUNK_VALUES = 2**21  # and its memory be bounded however large the model.

S = TypeVar("S", bound=Source)


@dataclass(frozen=True)
class Scorer:
    """A model gives the scores that its sources allow.

    sources   in the order of `registry.SOURCES`, which is that of the blend's weights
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
        rows = max(1, min(CHUNK_ROWS, CHUNK_VALUES // widest))
        return rows if rows < BLOCK_ROWS else rows - rows % BLOCK_ROWS
