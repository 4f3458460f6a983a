"""Each part of a model as the bytes of one file, and back.

Arrays are stored under their field names, so those names are part of the bundle format.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from demur.model.blend import Blend
from demur.model.ensemble import Ensemble
from demur.model.evidence import Evidence, HeldOut
from demur.model.external import ExternalScores
from demur.model.inputs import NetworkInputs, Scaler
from demur.model.mixtures import Mixtures, Projection
from demur.model.novelty import Novelty
from demur.model.prior_shift import PriorShift
from demur.model.rejector import Rejector
from demur.model.scorer import Scorer
from demur.model.scores import CRITERIA, Posterior, Scores
from demur.model.trees import Trees

Arrays = Mapping[str, NDArray[Any]]

POSTERIORS: tuple[Posterior, ...] = ("blend", "ensemble", "mixture")
PLAIN_PARTS: dict[str, type] = {
    "scaler": Scaler,
    "inputs": NetworkInputs,
    "projection": Projection,
    "mixtures": Mixtures,
    "blend": Blend,
    "novelty": Novelty,
    "rejector": Rejector,
    "given": ExternalScores,
    "remix": PriorShift,
}
ENSEMBLE, TREES = "ensemble.safetensors", "trees.txt"
TUNE, CERTIFY, DRAWS = "tune.safetensors", "certify.safetensors", "draws.safetensors"
FILE_NAMES = frozenset(
    {ENSEMBLE, TREES, TUNE, CERTIFY, DRAWS, *(f"{name}.safetensors" for name in PLAIN_PARTS)}
)


def write_scorer(scorer: Scorer) -> dict[str, bytes]:
    """A file for each part that the scorer has."""
    files = {
        f"{name}.safetensors": _dump({f.name: getattr(part, f.name) for f in fields(part)})
        for name in PLAIN_PARTS
        if (part := getattr(scorer, name))
    }
    if scorer.ensemble:
        files[ENSEMBLE] = _dump(
            {f"weights.{i}": weight for i, weight in enumerate(scorer.ensemble.weights)}
            | {f"biases.{i}": bias for i, bias in enumerate(scorer.ensemble.biases)}
        )
    if scorer.trees:
        files[TREES] = scorer.trees.text.encode()
    return files


def read_scorer(files: Mapping[str, bytes]) -> Scorer:
    parts: dict[str, Any] = {
        name: part(**_load(files[f"{name}.safetensors"]))
        for name, part in PLAIN_PARTS.items()
        if f"{name}.safetensors" in files
    }
    if ENSEMBLE in files:
        arrays = _load(files[ENSEMBLE])
        layers = range(len(arrays) // 2)
        parts["ensemble"] = Ensemble(
            tuple(arrays[f"weights.{i}"] for i in layers),
            tuple(arrays[f"biases.{i}"] for i in layers),
        )
    if TREES in files:
        parts["trees"] = Trees(files[TREES].decode())
    return Scorer(**parts)


def write_evidence(evidence: Evidence) -> dict[str, bytes]:
    """Held-out scores are stored exactly. The many draws are a random sample, so float32 does."""
    files = {
        name: _dump(_score_arrays(part.scores) | {"labels": part.labels, "lots": part.lots})
        for name, part in ((TUNE, evidence.tune), (CERTIFY, evidence.certify))
    }
    if evidence.draws:
        arrays = _score_arrays(evidence.draws)
        arrays["posteriors.mixture"] = evidence.draws.posteriors["mixture"].astype(np.float32)
        files[DRAWS] = _dump(arrays)
    return files


def read_held_out(data: bytes) -> HeldOut:
    arrays = _load(data)
    return HeldOut(_read_scores(arrays), arrays["labels"], arrays.get("lots"))


def read_draws(data: bytes) -> Scores:
    arrays = _load(data)
    posterior = arrays["posteriors.mixture"].astype(np.float64)
    posterior /= posterior.sum(axis=1, keepdims=True)
    posterior.flags.writeable = False
    return Scores({"mixture": posterior}, novelty=arrays.get("novelty"))


def _score_arrays(scores: Scores) -> dict[str, NDArray[Any] | None]:
    return {
        **{f"posteriors.{name}": values for name, values in scores.posteriors.items()},
        **{f"criteria.{name}": values for name, values in scores.criteria.items()},
        "task_ambiguity": scores.task_ambiguity,
        "novelty": scores.novelty,
    }


def _read_scores(arrays: Arrays) -> Scores:
    return Scores(
        {name: arrays[key] for name in POSTERIORS if (key := f"posteriors.{name}") in arrays},
        {name: arrays[key] for name in CRITERIA if (key := f"criteria.{name}") in arrays},
        arrays.get("task_ambiguity"),
        arrays.get("novelty"),
    )


def _dump(arrays: Mapping[str, NDArray[Any] | None]) -> bytes:
    return safetensors.numpy.save(
        {name: np.ascontiguousarray(array) for name, array in arrays.items() if array is not None}
    )


def _load(data: bytes) -> Arrays:
    """Read-only arrays: every thread of a server shares them."""
    arrays = safetensors.numpy.load(data)
    for array in arrays.values():
        array.flags.writeable = False
    return arrays
