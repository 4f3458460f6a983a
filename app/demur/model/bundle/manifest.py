"""The manifest that binds a bundle's files into one model, and gives it its id."""

import hashlib
import json
from collections.abc import Callable, Mapping
from itertools import filterfalse
from typing import Any

import numpy as np

from demur.errors import InvalidInput
from demur.model.bundle import layout
from demur.model.bundle.card import card_to_store, make_example
from demur.model.bundle.kept_rows import FIRST_TABLE
from demur.model.bundle.older import upgrade_files, upgrade_manifest
from demur.model.evidence import Evidence
from demur.model.files import MANIFEST, load_fields
from demur.model.model import Model
from demur.model.repeats import REPEATS, Repeats
from demur.model.scoring.scorer import Scorer
from demur.model.sources.external import ExternalScores
from demur.tables.cells import quote_all
from demur.tables.schema.features import Feature, Schema
from demur.tables.schema.missing import MissingValues
from demur.tables.schema.segments import Segments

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

    manifest = upgrade_manifest(manifest)
    current = upgrade_files(files, manifest)
    scorer = layout.read_scorer(current, manifest["folds"])
    schema = _read_schema(manifest, scorer)
    evidence = _read_evidence(manifest, current, schema)
    example = {"features": make_example(schema, scorer, evidence.class_shares)}
    card = manifest["card"] | {"example": example}
    repeats = load_fields(Repeats, current[REPEATS])
    return Model(manifest["id"], schema, scorer, evidence, repeats, card, files)


def _read_schema(manifest: Mapping[str, Any], scorer: Scorer) -> Schema:
    never_missing = scorer.never_missing(len(manifest["features"]))
    features = tuple(
        Feature(feature["name"], feature["kind"], tuple(feature["categories"]), bool(is_complete))
        for feature, is_complete in zip(manifest["features"], never_missing, strict=True)
    )
    external = scorer.source(ExternalScores)
    return Schema(
        features,
        ignored=tuple(manifest["ignored"]),
        members=tuple(map(tuple, external.columns.tolist())) if external else (),
        missing=MissingValues(tuple(manifest["missing"])),
        promise="The guarantee" if manifest["folds"] else Schema.promise,
        segments=Segments.of(dict(manifest["segments"])),
        from_picture=manifest["from_picture"],
    )


def _read_evidence(
    manifest: Mapping[str, Any], files: Mapping[str, bytes], schema: Schema
) -> Evidence:
    card = manifest["card"]
    return Evidence(
        classes=tuple(manifest["classes"]),
        class_shares=np.array(manifest["class_shares"]),
        tune=layout.read_held_out(files[layout.TUNE]),
        certify=layout.read_held_out(files[layout.CERTIFY]),
        draws=layout.read_draws(files),
        table_rows=manifest["table_rows"],
        audits=sum(card.get("recalibration", {}).get("rows", {}).values()) or None,
        folds=manifest["folds"],
        out_of_fold=tuple(manifest["out_of_fold"]),
        fold_units=tuple(manifest["fold_units"] or ()) or None,
        recent=layout.read_recent(files),
        can_learn=FIRST_TABLE in files or bool(schema.members),
        had_folds=card.get("had_folds", False),
        segments=schema.segments,
        caveats=tuple(card["caveats"]),
        has_drift=manifest["has_drift"],
    )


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
