"""Examples for /docs, which calls the real line.

Those that only ask work as they stand. One that would change the line, or record what a part is,
holds a placeholder that the service refuses: nobody can know what its reader wants changed, and
the page may have been open since before a colleague's change.
"""

from copy import deepcopy
from datetime import timedelta
from typing import Any

from demur.ledger.times import now
from demur.service.line import Line
from demur.shapes import stamp

Json = dict[str, Any]

_NO_MODEL = "0" * 12
_YOUR_LIMIT = {"rate": "confusion", "class": "YOUR DEFECT", "as": "YOUR GOOD CLASS", "max": 0.02}
_TRIED = {"constraints": [{"rate": "error", "max": 0.2}], "guarantee": "estimated"}


def with_examples(document: Json, line: Line | None = None) -> Json:
    """A copy of the OpenAPI document. It blocks.

    Anybody may read it, so on a line with keys it says nothing of the line.
    """
    document, policy, asking, named = deepcopy(document), dict[str, Any](), {}, {}
    if line and not line.keys.required:
        revision, model = line.history.current(), line.active.refresh().model
        policy, asking = revision.policy, _predictions(model.card["example"]["features"])
        named = {"revision": revision.revision, "models": model.id, "version": model.id}
    bodies = asking | _changes(policy, named.get("revision"))
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if body := bodies.get("/infer" if path.endswith("/infer") else path):
                content = operation.get("requestBody", {}).get("content", {})
                content.get("application/json", {})["example"] = body
            is_change = method != "get" and not path.endswith("/infer")
            for parameter in operation.get("parameters", ()):
                example = _parameter(path, parameter, named, is_change=is_change)
                if example is not None:
                    parameter["example"] = example
    return document


def _predictions(features: Json) -> dict[str, Json]:
    tensors = [
        {
            "name": name,
            "shape": [1],
            "datatype": "BYTES" if isinstance(value, str) else "FP64",
            "data": [value],
        }
        for name, value in features.items()
    ]
    row = {"features": features}
    return {"/predict": row, "/predict/batch": {"items": [row]}, "/infer": {"inputs": tensors}}


def _changes(active: Json, revision: Any) -> dict[str, Json]:
    """A reader who fills in the new limit keeps the active ones."""
    policy = active | {"constraints": [*active.get("constraints", ()), _YOUR_LIMIT], "note": None}
    later = stamp(now() + timedelta(hours=1)) if active else "YOUR TIME"
    return {
        "/constraints": policy,
        "/constraints/preview": _TRIED,
        "/constraints/frontier": {"policy": _TRIED, "vary": 0, "values": [0.1, 0.2]},
        "/constraints/map": _TRIED,
        "/constraints/{revision}/restore": {"note": "Why these limits come back."},
        "/schedule": {"at": later, "policy": policy, "if_revision": revision},
        "/outcomes": {"outcomes": [{"ref": "YOUR PART", "class": "ITS TRUE CLASS", "by": "YOU"}]},
        "/reviews/claim": {"by": "YOU", "limit": 0},
        "/recalibrate": {"dry_run": True},
        "/shadow/promote": {"model": _NO_MODEL},
        "/models/{id}/restore": {"note": "Why this model comes back."},
    }


def _parameter(path: str, parameter: Json, named: Json, *, is_change: bool) -> Any:
    name, is_model = parameter["name"], path.startswith("/models")
    if name == "if-match":
        return f'"{named["revision"]}"' if named else None
    if is_change and (parameter["in"] == "path" or name == "model"):
        return _NO_MODEL if is_model or name == "model" else 0  # Ids start at 1.
    if parameter["in"] == "path":
        return named.get("models" if is_model else name, 1) if named else None
    return None
