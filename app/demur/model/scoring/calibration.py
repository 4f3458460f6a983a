"""The small models that are fitted on the tune rows, and turn the sources' outputs into scores."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from demur.arrays import Floats
from demur.model.scoring.blend import Blend
from demur.model.scoring.criteria import Opinions
from demur.model.scoring.novelty import Novelty
from demur.model.scoring.prior_shift import PriorShift
from demur.model.scoring.rejector import Rejector
from demur.model.scoring.scores import POSTERIORS, Criterion, Posterior, Scores
from demur.model.sources.protocol import Output

IN_EVERY_DECISION: tuple[Criterion, ...] = ("mean_kl", "disagree_beta", "fusion_beta")


@dataclass(frozen=True)
class Calibration:
    """Any component may be absent, and the scores that need it are then absent too."""

    blend: Blend | None = None
    novelty: Novelty | None = None
    rejector: Rejector | None = None
    prior_shift: PriorShift | None = None

    def posteriors(self, outputs: Mapping[str, Output]) -> dict[str, Floats]:
        """Each source's posterior (n, N) in the line's class mix: what the blend pools."""
        if shift := self.prior_shift:
            return {name: shift.apply(output.posterior) for name, output in outputs.items()}
        return {name: output.posterior for name, output in outputs.items()}

    def scores(self, outputs: Mapping[str, Output], wanted: Collection[Criterion]) -> Scores:
        """The scores of one chunk, with the `wanted` criteria beside those of every decision."""
        named = self.posteriors(outputs)
        if self.blend:
            named["blend"] = self.blend.posterior(named.values())
        posteriors: dict[Posterior, Floats] = {n: named[n] for n in POSTERIORS if n in named}
        criteria: dict[Criterion, Floats] = {}
        task_ambiguity = novelty = None
        for output in outputs.values():
            if output.opinions:
                task_ambiguity = output.opinions.task_ambiguity
                criteria = self._criteria(output.opinions, wanted)
            if self.novelty and output.log_density is not None:
                novelty = self.novelty.share_denser(output.log_density)
        return Scores(posteriors, criteria, task_ambiguity, novelty)

    def _criteria(
        self, opinions: Opinions, wanted: Collection[Criterion]
    ) -> dict[Criterion, Floats]:
        names = dict.fromkeys([*wanted, *IN_EVERY_DECISION])
        criteria = {name: opinions.criterion(name) for name in names if name in opinions.offered}
        if self.rejector:
            criteria["learned"] = self.rejector.safety(opinions.plane())
        return criteria
