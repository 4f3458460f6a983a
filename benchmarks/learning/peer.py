"""An online classifier from river, under demur's own controller.

Its probabilities are served as a `--scores` model, whose calibration learns too. It is taught the
first table row by row, and then each outcome as it comes.
"""

from dataclasses import dataclass, field
from typing import Any, cast

import pandas as pd
from river import forest, linear_model, multiclass, neighbors, optim, preprocessing

from benchmarks.datasets import TARGET
from benchmarks.running.streams import Stream
from demur.backtesting.line import temporary_line
from demur.backtesting.parts import PartsToPlay
from demur.backtesting.run import Run
from demur.rules.policy.policy import Policy
from demur.training.fitting import FitOptions, fit_model

PEERS = {
    "forest": lambda: forest.ARFClassifier(seed=0),
    "linear": lambda: (
        preprocessing.StandardScaler()
        | multiclass.OneVsRestClassifier(linear_model.LogisticRegression(optim.SGD(0.1)))
    ),
    "neighbours": lambda: (
        preprocessing.StandardScaler()
        | neighbors.KNNClassifier(15, engine=neighbors.LazySearch(window_size=300))
    ),
}


class Online:
    def __init__(self, peer: str, classes: list[str]) -> None:
        self.model, self._classes = PEERS[peer](), classes

    def scores(self, row: dict[str, float]) -> dict[str, float]:
        given = self.model.predict_proba_one(row)
        weights = [given.get(name, 0.0) + 1e-4 for name in self._classes]
        return {
            name: each / sum(weights) for name, each in zip(self._classes, weights, strict=True)
        }


@dataclass(frozen=True)
class _ScoredParts(PartsToPlay):
    """Each part is scored at the moment when the line asks for it."""

    online: Any = None
    measured: list[dict[str, float]] = field(default_factory=list)

    def features(self, place: int) -> dict[str, Any]:
        return dict(self.online.scores(self.measured[place]))


def play_peer(peer: str, stream: Stream, parts: PartsToPlay, policy: Policy, batch: int) -> Run:
    truths = stream.table[TARGET].astype(str).tolist()
    online, seen = Online(peer, sorted(set(truths))), []
    rows = cast(list[dict[str, float]], stream.table[list(parts.names)].to_dict("records"))
    for row, truth in zip(rows, truths, strict=True):
        seen.append(online.scores(row) | {TARGET: truth})
        online.model.learn_one(row, truth)
    model = fit_model(pd.DataFrame(seen[len(seen) // 3 :]), TARGET, FitOptions(scores=True))

    measured = [parts.features(place) for place in range(len(parts))]
    scored = _ScoredParts(**vars(parts), online=online, measured=measured)
    with temporary_line(model, policy, scored, seed=0) as line:
        for first in range(0, len(parts), batch):
            places = range(first, min(first + batch, len(parts)))
            line.decide(places)
            for finding in line.inspect(places.stop):
                online.model.learn_one(measured[finding.decision - 1], finding.truth)
            line.react(places)
        return Run.of(peer, parts, line.finish())
