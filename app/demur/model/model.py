"""A fitted model: its features, its scorer and its evidence, under one id."""

from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.errors import InvalidInput
from demur.model.evidence import Evidence
from demur.model.files import ENCODER
from demur.model.repeats import Repeats
from demur.model.scoring.scorer import Scorer
from demur.model.scoring.scores import Criterion, Scores
from demur.tables.schema.context import Context
from demur.tables.schema.features import Schema

if TYPE_CHECKING:
    from demur.model.vision import Vision


@dataclass(frozen=True, eq=False)
class Model:
    """Made by `demur.model.bundle.storage`, always from the files of a bundle.

    repeats  how often a reading may repeat before its gauge counts as stuck
    card     how the model was fitted and how well it did, as JSON
    files    the bundle's bytes, kept so that no later version of demur can change the id by
             writing the same model in another way
    """

    id: str
    schema: Schema = field(repr=False)
    scorer: Scorer = field(repr=False)
    evidence: Evidence = field(repr=False)
    repeats: Repeats = field(repr=False)
    card: Mapping[str, Any] = field(repr=False)
    files: Mapping[str, bytes] = field(repr=False)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.evidence.classes

    @cached_property
    def vision(self) -> "Vision | None":
        """None unless some of its features come from a picture."""
        if ENCODER not in self.files:
            return None
        from demur.model.vision import Vision

        return Vision(self.files, self.card["pictures"])

    def score(
        self, x: Floats, criteria: Collection[Criterion] = (), segment: Ints | None = None
    ) -> Scores:
        """Scores of rows (n, d) from `schema.encode`. Safe to call from several threads.

        Every posterior, task ambiguity, novelty, `mean_kl`, `disagree_beta`, `fusion_beta` and
        `learned` are always there if the model can give them; `criteria` asks for more.
        `segment` (n,) holds the rows' codes, which only a rule looks at.
        """
        x = np.asarray(x, dtype=np.float64)
        if x.ndim != 2 or x.shape[1] != len(self.schema.features):
            raise InvalidInput(
                f"The model takes rows of {len(self.schema.features)} features, "
                f"not an array of shape {x.shape}.",
                field="features",
            )
        scores = self.scorer.score(x, criteria)
        return scores if segment is None else replace(scores, segment=segment)

    def segment_of(self, contexts: Sequence[Context | None]) -> Ints | None:
        """The codes (n,) of parts with these contexts, or None if the model has no segments."""
        return self.schema.segments.codes(contexts) if self.schema.segments else None

    def uncovered_columns(self, x: Floats) -> Bools:
        """(n, d) the cells of encoded rows for which a row is `uncovered`."""
        return self.scorer.uncovered_columns(x)

    def describe(self) -> dict[str, Any]:
        """The body of GET /model."""
        features: list[dict[str, Any]] = [
            {"name": feature.name, "kind": feature.kind}
            | ({"categories": list(feature.categories)} if feature.kind == "category" else {})
            for feature in self.schema.features
            if feature.name not in self.schema.picture_names
        ]
        return {
            "id": self.id,
            "classes": list(self.classes),
            "features": features,
            "ignored": list(self.schema.ignored),
            "missing": list(self.schema.missing.values),
            "segments": self.schema.segments.to_dict(),
            "posteriors": list(self.evidence.tune.scores.posteriors),
            "folds": self.evidence.folds,
            "guarantees": list(self.evidence.guarantees),
            "can_learn": self.evidence.can_learn,
            "pictures": None,
            **deepcopy(dict(self.card)),
        }
