"""Examples for /docs that work on the line being served, and that change none of its limits."""

from copy import deepcopy
from datetime import timedelta
from typing import Any

from demur.ledger.times import now, stamp
from demur.service.line import Line

Json = dict[str, Any]


def with_examples(document: Json, line: Line) -> Json:
    """A copy of the OpenAPI document. It blocks."""
    document, (revision, _) = deepcopy(document), line.history.active()
    model, (decision, truth) = line.active.refresh().model, line.log.latest_finding()
    policy, row = revision.policy, {"features": model.card["example"]["features"]}
    tried = {"constraints": [{"rate": "error", "max": 0.2}], "guarantee": "estimated"}
    tensors = [
        {
            "name": name,
            "shape": [1],
            "datatype": "BYTES" if isinstance(value, str) else "FP64",
            "data": [value],
        }
        for name, value in row["features"].items()
    ]
    later = stamp(now() + timedelta(hours=1))
    bodies: dict[str, Json] = {
        "/predict": row,
        "/predict/batch": {"items": [row]},
        "/constraints": policy,
        "/constraints/preview": tried,
        "/constraints/frontier": {"policy": tried, "vary": 0, "values": [0.1, 0.2]},
        "/constraints/map": tried,
        "/constraints/{revision}/restore": {"note": "Restored from /docs."},
        "/schedule": {"at": later, "policy": policy, "keep_newer": True},
        "/outcomes": {"outcomes": [{"id": decision, "class": truth, "by": "docs"}]},
        "/reviews/claim": {"by": "docs", "limit": 1},
        "/recalibrate": {"dry_run": True},
        "/shadow/promote": {},
        "/models/{id}/restore": {},
    }
    for path, operations in document["paths"].items():
        named = (
            model.id
            if path.startswith("/models")
            else decision
            if path.startswith("/decisions")
            else 1
        )
        in_path = {"id": named, "revision": revision.revision, "version": model.id}
        for operation in operations.values():
            if "requestBody" in operation:
                example = {"inputs": tensors} if path.endswith("/infer") else bodies[path]
                operation["requestBody"]["content"]["application/json"]["example"] = example
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "path":
                    parameter["example"] = in_path[parameter["name"]]
    return document
