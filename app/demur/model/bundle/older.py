"""Brings a bundle of format 1 or 2 to today's, in memory, so that no other module knows of them.

Its own bytes stay as they are, and so does its id. A model that descends from such a bundle may
lack the same things, so each is supplied where it is absent, whatever the format.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from demur.model.bundle.card import without_titles
from demur.model.bundle.layout import COVERAGE, SCALER, TUNE, read_held_out
from demur.model.coverage import RARE, Coverage, with_rounding
from demur.model.files import dump_fields, load_fields
from demur.model.repeats import NUMBERS, REPEATS, WINDOW, Repeats, digest_rows
from demur.model.scoring.inputs import NetworkInputs, Scaler
from demur.model.sources.networks import INPUTS

_LATER_FIELDS: dict[str, Any] = {
    "folds": None,
    "out_of_fold": (),
    "fold_units": None,
    "has_drift": False,
    "missing": (),
    "segments": (),
    "from_picture": 0,
}
_LATER_FACTS: dict[str, Any] = {"time": None, "certified_on_latest": None, "kept_features": []}
# Their caveats are among their other warnings, in these words.
_CAVEAT = re.compile(
    "promises? too much|give the class away|seem swapped|class mix shifts|Overall error may be"
    "|bias every figure|share of audits is uneven|certificate holds only if|Lots hold from"
)
_UNCOUNTED_HOLDS = (
    "This model was fitted by demur 0.1, which did not record the held-out rows with a dead gauge "
    "or a new category. Such parts are held, but a limit that counts rejects, such as one on "
    "review, was tested without them. Recalibrate the model, or fit it again."
)
_MOST_INDICATORS = 64  # A column with this many indicators may have had any number of values.


def upgrade_manifest(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """With every field of today's. A picture's `scales` are None where its fit used none."""
    card = _LATER_FACTS | manifest["card"]
    card.pop("example", None)  # A real row of the table.
    card["warnings"] = list(map(without_titles, card["warnings"]))
    if "caveats" not in card:
        card["caveats"] = list(filter(_CAVEAT.search, card["warnings"]))
        card["caveats"] += [_UNCOUNTED_HOLDS] if _lacks_coverage(manifest) else []
    if "pictures" in card:
        card["pictures"] = {"scales": None} | card["pictures"]
    return {**_LATER_FIELDS, **manifest, "card": card}


def upgrade_files(files: Mapping[str, bytes], manifest: Mapping[str, Any]) -> dict[str, bytes]:
    """With the files that hold a part whose gauge is dead or stuck. The manifest is upgraded."""
    upgraded = dict(files)
    if _lacks_coverage(manifest):
        upgraded[COVERAGE] = dump_fields(_infer_coverage(files, manifest["card"]["split"]["train"]))
    if REPEATS not in files:
        numbers = sum(feature["kind"] == "number" for feature in manifest["features"])
        keys = NUMBERS + numbers - manifest["from_picture"]
        upgraded[REPEATS] = dump_fields(_infer_repeats(files, keys))
    return upgraded


def _lacks_coverage(manifest: Mapping[str, Any]) -> bool:
    return INPUTS in manifest["files"] and COVERAGE not in manifest["files"]


def _infer_coverage(files: Mapping[str, bytes], train_rows: int) -> Coverage:
    """As much as the networks' inputs tell.

    By Good and Turing, new categories come as often as those that were seen once. Here that is
    known only to be at most the number of categories over the number of rows.
    """
    inputs, scaler = load_fields(NetworkInputs, files[INPUTS]), load_fields(Scaler, files[SCALER])
    features = len(scaler.center)
    missing, constant = np.zeros((2, features), bool)
    missing[inputs.missing_columns] = True
    constant[inputs.ramp_columns[inputs.ramp_slopes == 0]] = True
    categories = np.bincount(inputs.category_columns, minlength=features)
    low, high = with_rounding(scaler.center, scaler.center)
    unseen = categories > min(_MOST_INDICATORS - 1, 4 * RARE * train_rows)
    return Coverage(
        low=np.where(constant, low, -np.inf),
        high=np.where(constant, high, np.inf),
        missing=missing,
        unseen=unseen,
        sets=np.ones((int(features > 1), features), bool),
        absent=(missing | unseen).astype(np.float64),
    )


def _infer_repeats(files: Mapping[str, bytes], keys: int) -> Repeats:
    """Equal rows have equal scores, but these tell nothing of a single column."""
    tune = read_held_out(files[TUNE])
    posterior = next(iter(tune.scores.posteriors.values()))
    found = Repeats.of_table(digest_rows(posterior)[None], tune.labels)
    limits = np.full(keys, WINDOW)
    limits[:NUMBERS] = found.common_limits.max()
    return Repeats(limits, np.empty((keys, 0), np.uint64), np.empty((keys, 0), np.int64))
