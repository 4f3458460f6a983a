"""A scorer and its evidence as the files of a bundle, and back. Each source writes its own."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from demur.model.bundle.kept_rows import CARRIED, FIRST_TABLE
from demur.model.coverage import Coverage
from demur.model.evidence import Evidence, HeldOut
from demur.model.files import (
    PICTURE_FILES,
    Arrays,
    dump_arrays,
    dump_fields,
    load_arrays,
    load_fields,
)
from demur.model.repeats import REPEATS
from demur.model.scoring.calibration import Blend, Calibration, Novelty, PriorShift, Rejector
from demur.model.scoring.inputs import Scaler
from demur.model.scoring.scorer import SOURCES, FoldScorer, Scorer
from demur.model.scoring.scores import CRITERIA, POSTERIORS, Scores

SCALER, COVERAGE = "scaler.safetensors", "coverage.safetensors"
# Each file of a calibration, with the field that it fills and that field's type.
CALIBRATION: dict[str, tuple[str, type]] = {
    "blend.safetensors": ("blend", Blend),
    "novelty.safetensors": ("novelty", Novelty),
    "rejector.safetensors": ("rejector", Rejector),
    "remix.safetensors": ("prior_shift", PriorShift),
}
TUNE, CERTIFY, DRAWS = "tune.safetensors", "certify.safetensors", "draws.safetensors"
RECENT = "recent.safetensors"
FILE_NAMES = frozenset({SCALER, COVERAGE, *CALIBRATION, TUNE, CERTIFY, DRAWS, RECENT}).union(
    (FIRST_TABLE, CARRIED, REPEATS, *PICTURE_FILES), *(kind.file_names for kind in SOURCES)
)
_FOLD_PREFIX = re.compile(r"^fold[0-9]+\.")


def is_bundle_file(name: str) -> bool:
    """Whether this demur knows a file of this name. Those of fold 2 begin with `fold2.`."""
    return _FOLD_PREFIX.sub("", name) in FILE_NAMES


def write_scorer(scorer: Scorer) -> dict[str, bytes]:
    """The files of the components that the scorer has."""
    if isinstance(scorer, FoldScorer):
        return {
            f"fold{number}.{name}": data
            for number, fold in enumerate(scorer.folds, 1)
            for name, data in write_scorer(fold).items()
        }
    kinds = [type(source) for source in scorer.sources]
    if kinds != [kind for kind in SOURCES if kind in kinds]:
        raise ValueError(f"Sources are read back once each in the order of SOURCES, not as {kinds}")
    files = {SCALER: dump_fields(scorer.scaler)} if scorer.scaler else {}
    if scorer.coverage:
        files[COVERAGE] = dump_fields(scorer.coverage)
    for source in scorer.sources:
        files |= source.write()
    for file, (field, _) in CALIBRATION.items():
        if component := getattr(scorer.calibration, field):
            files[file] = dump_fields(component)
    return files


def read_scorer(files: Mapping[str, bytes], folds: int | None = None) -> Scorer:
    if folds:
        return FoldScorer.of([read_scorer(_files_of(files, fold + 1)) for fold in range(folds)])
    components: dict[str, Any] = {
        field: load_fields(kind, files[file])
        for file, (field, kind) in CALIBRATION.items()
        if file in files
    }
    return Scorer(
        tuple(kind.read(files) for kind in SOURCES if files.keys() & kind.file_names),
        load_fields(Scaler, files[SCALER]) if SCALER in files else None,
        Calibration(**components),
        load_fields(Coverage, files[COVERAGE]) if COVERAGE in files else None,
    )


def _files_of(files: Mapping[str, bytes], fold: int) -> dict[str, bytes]:
    prefix = f"fold{fold}."
    return {name.removeprefix(prefix): files[name] for name in files if name.startswith(prefix)}


def write_evidence(evidence: Evidence) -> dict[str, bytes]:
    """Held-out scores are stored exactly. The many draws are a random sample, so float32 does."""
    files = {
        name: dump_arrays(rows.scores.arrays() | {"labels": rows.labels, "lots": rows.lots})
        for name, rows in ((TUNE, evidence.tune), (CERTIFY, evidence.certify))
    }
    if evidence.draws:
        arrays = evidence.draws.arrays()
        arrays["posteriors.mixture"] = evidence.draws.posteriors["mixture"].astype(np.float32)
        files[DRAWS] = dump_arrays(arrays)
    if evidence.recent:
        files[RECENT] = dump_arrays(replace(evidence.recent, criteria={}).arrays())
    return files


def read_held_out(data: bytes) -> HeldOut:
    arrays = dict(load_arrays(data))
    labels, lots = arrays.pop("labels"), arrays.pop("lots", None)
    return HeldOut(_read_scores(arrays), labels, lots)


def read_recent(files: Mapping[str, bytes]) -> Scores | None:
    return _read_scores(load_arrays(files[RECENT])) if RECENT in files else None


def read_draws(files: Mapping[str, bytes]) -> Scores | None:
    if DRAWS not in files:
        return None
    arrays = load_arrays(files[DRAWS])
    posterior = arrays["posteriors.mixture"].astype(np.float64)
    posterior /= posterior.sum(axis=1, keepdims=True)
    posterior.flags.writeable = False
    return Scores({"mixture": posterior}, novelty=arrays.get("novelty"))


def _read_scores(arrays: Arrays) -> Scores:
    """A file keeps no order, so the posteriors and criteria get their usual one."""
    order = [f"posteriors.{name}" for name in POSTERIORS] + [f"criteria.{n}" for n in CRITERIA]
    return Scores.of_arrays({name: arrays[name] for name in (*order, *arrays) if name in arrays})
