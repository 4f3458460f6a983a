"""The manifest that binds a bundle's files into one model, and gives it its id."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import filterfalse
from typing import Any

import numpy as np

from demur.errors import InvalidInput
from demur.model.bundle import layout
from demur.model.bundle.card import card_to_show, card_to_store
from demur.model.bundle.kept_rows import FIRST_TABLE
from demur.model.coverage import Coverage
from demur.model.evidence import Evidence
from demur.model.model import Model
from demur.model.scoring.scorer import Scorer
from demur.model.sources.external import ExternalScores
from demur.model.sources.networks import Networks
from demur.tables.cells import quote_all
from demur.tables.schema.features import Feature, Schema
from demur.tables.schema.missing import MissingValues
from demur.tables.schema.segments import Segments

MANIFEST = "manifest.json"
FORMAT = "demur-bundle"
FORMAT_VERSION = 3


def build_model(
    schema: Schema,
    scorer: Scorer,
    evidence: Evidence,
    card: Mapping[str, Any],
    rows: Mapping[str, bytes] | None = None,
) -> Model:
    """Write these as a bundle in memory and read it back: a new model is as a loaded one is.

    `rows` are its further files: kept rows, and those that read pictures.
    """
    files = layout.write_scorer(scorer) | layout.write_evidence(evidence)
    files |= rows or {}
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "classes": evidence.classes,
        "class_shares": evidence.class_shares.tolist(),
        "table_rows": evidence.table_rows,
        "folds": evidence.folds,
        "out_of_fold": evidence.out_of_fold,
        "fold_units": evidence.fold_units,
        "has_drift": evidence.has_drift,
        "features": [
            {"name": feature.name, "kind": feature.kind, "categories": feature.categories}
            for feature in schema.features
        ],
        "ignored": schema.ignored,
        "missing": schema.missing.values,
        "segments": schema.segments.columns,
        "from_picture": schema.from_picture,
        "card": card_to_store(card),
        "files": {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)},
    }
    text = json.dumps({"id": _identify(manifest), **manifest}, indent=1, allow_nan=False)
    files[MANIFEST] = f"{text}\n".encode()
    return read_model(files.__getitem__, "The new model")


def read_model(read_file: Callable[[str], bytes], name: str) -> Model:
    """Check a bundle and load it. `read_file` raises KeyError for a file that is not there.

    Nothing but the manifest is parsed until every hash has matched.
    """
    try:
        files = {MANIFEST: read_file(MANIFEST)}
    except KeyError:
        raise InvalidInput(
            f"{name} is not a model bundle: it has no {MANIFEST}. `demur fit` writes one."
        ) from None
    manifest = _check_manifest(files[MANIFEST], name)
    for file, digest in manifest["files"].items():
        try:
            files[file] = read_file(file)
        except KeyError:
            raise damaged(name, f"{file} is missing") from None
        if hashlib.sha256(files[file]).hexdigest() != digest:
            raise damaged(name, f"{file} has changed since it was written")

    scorer = layout.read_scorer(files, manifest.get("folds"))
    inferred = None if scorer.coverage else _infer_coverage(scorer, manifest["card"])
    scorer = replace(scorer, coverage=scorer.coverage or inferred)
    never_missing = scorer.never_missing(len(manifest["features"]))
    features = tuple(
        Feature(feature["name"], feature["kind"], tuple(feature["categories"]), bool(is_complete))
        for feature, is_complete in zip(manifest["features"], never_missing, strict=True)
    )
    segments = Segments.of(dict(manifest.get("segments", ())))
    external = scorer.source(ExternalScores)
    members = tuple(map(tuple, external.columns.tolist())) if external else ()
    missing = MissingValues(tuple(manifest.get("missing", ())))  # Format 1 declares none.
    schema = Schema(features, tuple(manifest["ignored"]), members, missing, segments=segments)
    schema = replace(schema, from_picture=manifest.get("from_picture", 0))
    if manifest.get("folds"):
        schema = replace(schema, promise="The guarantee")
    class_shares = np.array(manifest["class_shares"])
    card = card_to_show(manifest["card"], schema, scorer, class_shares)
    evidence = Evidence(
        classes=tuple(manifest["classes"]),
        class_shares=class_shares,
        tune=layout.read_held_out(files[layout.TUNE]),
        certify=layout.read_held_out(files[layout.CERTIFY]),
        draws=layout.read_draws(files[layout.DRAWS]) if layout.DRAWS in files else None,
        table_rows=manifest["table_rows"],
        lacks_flags=inferred is not None,
        audits=sum(manifest["card"].get("recalibration", {}).get("rows", {}).values()) or None,
        folds=manifest.get("folds"),
        out_of_fold=tuple(manifest.get("out_of_fold", ())),
        fold_units=tuple(manifest.get("fold_units") or ()) or None,
        recent=layout.read_recent(files),
        can_learn=FIRST_TABLE in files or scorer.source(ExternalScores) is not None,
        had_folds=manifest["card"].get("had_folds", False),
        segments=segments,
        caveats=tuple(card["caveats"]),
        has_drift=manifest.get("has_drift", False),
    )
    return Model(manifest["id"], schema, scorer, evidence, card, files)


def _infer_coverage(scorer: Scorer, card: Mapping[str, Any]) -> Coverage | None:
    networks = scorer.source(Networks)
    if not (networks and scorer.scaler):
        return None
    return Coverage.infer(networks.inputs, scorer.scaler, card["split"]["train"])


def parse_manifest(data: bytes) -> dict[str, Any] | None:
    """A manifest of any format version, unchecked; None if these bytes are not one of demur's."""
    try:
        manifest = json.loads(data)
    except ValueError:
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == FORMAT else None


def damaged(name: str, cause: str) -> InvalidInput:
    return InvalidInput(f"{name} is damaged: {cause}. Restore it from a copy, or fit it again.")


def _check_manifest(data: bytes, name: str) -> dict[str, Any]:
    manifest = parse_manifest(data)
    if manifest is None:
        raise damaged(name, f"{MANIFEST} is not the manifest of a model bundle")
    version = manifest.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InvalidInput(
            f"{name} has bundle format {version}, and this demur reads up to format "
            f"{FORMAT_VERSION}. Upgrade demur."
        )
    if manifest.get("id") != _identify(manifest):
        raise damaged(name, f"{MANIFEST} does not match its id")
    if unknown := sorted(filterfalse(layout.is_bundle_file, manifest["files"])):
        raise InvalidInput(
            f"{name} has files that this demur does not know: {quote_all(unknown)}. Upgrade demur."
        )
    return manifest


def _identify(manifest: Mapping[str, Any]) -> str:
    """A hash of all else in the manifest, and so of every file."""
    content = {key: value for key, value in manifest.items() if key != "id"}
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:12]
