"""The fitted parts of a model, and the one path from encoded rows to their scores."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demur.arrays import Floats
from demur.model.blend import Blend
from demur.model.criteria import Opinions
from demur.model.ensemble import Ensemble
from demur.model.external import ExternalScores
from demur.model.inputs import NetworkInputs, Scaler
from demur.model.mixtures import Mixtures, Projection
from demur.model.novelty import Novelty
from demur.model.prior_shift import PriorShift
from demur.model.rejector import Rejector
from demur.model.scores import Criterion, Posterior, Scores
from demur.model.trees import Trees

ALWAYS: tuple[Criterion, ...] = ("mean_kl", "disagree_beta", "fusion_beta")
OF_ONE_MEMBER: tuple[Criterion, ...] = ("prob_mean", "logit_mean")
CHUNK_ROWS = 128  # A chunk's activations should stay in the cache,
CHUNK_VALUES = 2**21  # and its memory be bounded however large the model.
_NO_DENSITY = -1e300


@dataclass(frozen=True)
class SourceOutputs:
    """What each source says of n rows, before the parts fitted on the tune rows have their say."""

    opinions: Opinions | None = None
    mixture: Floats | None = None
    log_density: Floats | None = None
    trees: Floats | None = None
    remix: PriorShift | None = None

    @property
    def sources(self) -> dict[str, Floats]:
        """The posteriors that the blend pools, in the order of its weights."""
        ensemble = self.opinions.mean if self.opinions else None
        named = (("ensemble", ensemble), ("mixture", self.mixture), ("trees", self.trees))
        found = {name: source for name, source in named if source is not None}
        return {name: self.remix.apply(p) for name, p in found.items()} if self.remix else found


@dataclass(frozen=True)
class Scorer:
    """Any part may be absent, and the scores that need it are then absent too."""

    scaler: Scaler | None = None
    inputs: NetworkInputs | None = None
    ensemble: Ensemble | None = None
    projection: Projection | None = None
    mixtures: Mixtures | None = None
    trees: Trees | None = None
    blend: Blend | None = None
    novelty: Novelty | None = None
    rejector: Rejector | None = None
    given: ExternalScores | None = None
    remix: PriorShift | None = None

    def score(self, x: Floats, criteria: Collection[Criterion] = ()) -> Scores:
        """Scores of the rows x (n, d), with these criteria beside those of every decision."""
        if len(x) <= self._chunk_rows:
            return self._conclude(self.read(x), criteria)
        return _join([self._conclude(self.read(chunk), criteria) for chunk in self.chunks(x)])

    def chunks(self, x: Floats) -> list[Floats]:
        """The rows in pieces of a size that suits `read`."""
        return [x[start : start + self._chunk_rows] for start in range(0, len(x), self._chunk_rows)]

    def read(self, x: Floats) -> SourceOutputs:
        """Run the networks, the mixtures and the trees on one chunk of rows."""
        opinions = mixture = log_density = None
        if self.given:
            opinions = Opinions(self.given.logits(x))
        if self.scaler:
            z = self.scaler.standardise(x)
            if self.inputs and self.ensemble:
                opinions = Opinions(self.ensemble.logits(self.inputs.expand(x, z)))
            if self.projection and self.mixtures:
                missing = self.projection.find_missing(x)
                points, log_rest = self.projection.project(z, missing)
                unfilled = None if self.projection.left_out else missing
                mixture, log_density = self.mixtures.evaluate(points, unfilled)
                log_density += log_rest
                # With nothing to integrate over, a dead sensor would pass for an ordinary row.
                log_density[np.isnan(x).all(axis=1)] = _NO_DENSITY
        trees = self.trees.posterior(self._for_trees(x)) if self.trees else None
        return SourceOutputs(opinions, mixture, log_density, trees, self.remix)

    def _for_trees(self, x: Floats) -> Floats:
        """LightGBM reads a missing number as 0 if its train rows had none. Give it the mean."""
        missing = np.isnan(x)
        if not (self.scaler and self.inputs and missing.any()):
            return x
        return np.where(missing & self.inputs.never_missing(x.shape[1]), self.scaler.center, x)

    def _conclude(self, outputs: SourceOutputs, wanted: Collection[Criterion]) -> Scores:
        posteriors: dict[Posterior, Floats] = {}
        criteria: dict[Criterion, Floats] = {}
        task_ambiguity = novelty = None
        sources = outputs.sources
        if self.blend:
            posteriors["blend"] = self.blend.posterior(sources.values())
        if opinions := outputs.opinions:
            posteriors["ensemble"] = sources["ensemble"]
            task_ambiguity = opinions.task_ambiguity
            names = [*wanted, *ALWAYS]
            if self.given and self.given.members == 1:  # It would always agree with itself.
                names = [name for name in names if name in OF_ONE_MEMBER]
            for name in names:
                if name != "learned" and name not in criteria:
                    criteria[name] = opinions.criterion(name)
            if self.rejector:
                criteria["learned"] = self.rejector.safety(opinions.plane())
        if outputs.mixture is not None:
            posteriors["mixture"] = sources["mixture"]
        if self.novelty and outputs.log_density is not None:
            novelty = self.novelty.share_denser(outputs.log_density)
        return Scores(posteriors, criteria, task_ambiguity, novelty)

    @cached_property
    def _chunk_rows(self) -> int:
        widths = [bias.size for bias in self.ensemble.biases] if self.ensemble else []
        widths.append(self.mixtures.means.size if self.mixtures else 1)
        return max(1, min(CHUNK_ROWS, CHUNK_VALUES // max(widths)))


def _join(chunks: Sequence[Scores]) -> Scores:
    def join(parts: list[Floats | None]) -> Floats | None:
        present = [part for part in parts if part is not None]
        return np.concatenate(present) if present else None

    first = chunks[0]
    return Scores(
        {name: np.concatenate([c.posteriors[name] for c in chunks]) for name in first.posteriors},
        {name: np.concatenate([c.criteria[name] for c in chunks]) for name in first.criteria},
        join([chunk.task_ambiguity for chunk in chunks]),
        join([chunk.novelty for chunk in chunks]),
    )
