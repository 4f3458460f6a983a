"""Decisions that no model made, for the tests of the log."""

import numpy as np

from demur.ledger.log.decisions import Entry, Layout, add_decisions, pack_scores

LAYOUT = Layout("m", ["ok", "dent"], ["x"], ["confidence", "novelty"])
ANSWERS = {"label": ["ok"], "subset": ["ok", "dent"], "reject": []}
INPUTS = [1.0, 0.0, 0.5, 2.0, 0.625, 0.375]
[SCORES] = pack_scores([np.array([0.75]), None], np.array([[0.75, 0.25]]), np.array([INPUTS]))


def entry(decision="label", audit=False, features=None, **fields):
    document = {
        "ref": None,
        "context": None,
        "revision": 0,
        "step": 0,
        "model": LAYOUT.model,
        "decision": decision,
        "label": "ok" if decision == "label" else None,
        "classes": ANSWERS.get(decision),
        "rejected": decision == "reject",
        "reason": "uncertain" if decision == "reject" else None,
        "hold": audit or decision != "label",
        "probabilities": {"ok": 0.75, "dent": 0.25},
        "uncertainty": {"confidence": 0.75, "novelty": None},
        "audit": audit,
        "audit_probability": 0.02,
        "warnings": [],
    }
    return Entry(document | fields, LAYOUT.pack_features(features or [1]), SCORES)


def log_decisions(database, revision, entries, layout=LAYOUT):
    """Gives them as they would be answered, or None if that revision is not active."""
    with database.write() as connection:
        last = add_decisions(connection, revision, 0, layout, entries)
    return None if last is None else [each.document for each in entries]
