"""The options of a fit that an export of decisions carries, so that a refit can repeat them."""

import json
from collections.abc import Mapping
from typing import Any

OPTIONS = "model.options"
"""The export's last column. Each cell has the options of that decision's model, as JSON."""


def write_options(manifest: Mapping[str, Any]) -> str:
    """Those that say what a column is, under their names in `FitOptions`."""
    card = manifest["card"]
    segments = list(dict(manifest.get("segments", ())))
    unused = {card.get("group"), *segments}
    options = {
        "ignore": [name for name in manifest["ignored"] if name not in unused],
        "features": card.get("kept_features"),
        "categories": [each["name"] for each in manifest["features"] if each["kind"] == "category"],
        "group": card.get("group"),
        "time": card.get("time"),
        "segments": segments,
        "missing": manifest.get("missing"),
    }
    given = {name: value for name, value in options.items() if value}
    return json.dumps(given, separators=(",", ":"), ensure_ascii=False)
