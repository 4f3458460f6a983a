"""Sends labelled tables down a line, and reports their true classes, over HTTP."""

import numpy as np

from demur.demos import three_classes
from tests.lines import limits


def audit_all(client, error=0.1, **more):
    response = client.put("/constraints", json=limits(error, **{"audit": 1.0, **more}))
    assert response.status_code == 200, response.text
    return response.json()


def parts(rows, seed, shift=0.0, mislabelled=0.0):
    """Three-class rows, with x1 read too high and a share of them of the next class."""
    table = three_classes.sample(rows, seed=seed)
    swapped = np.random.default_rng([seed, 1]).random(rows) < mislabelled  # Apart from the class.
    others = table["label"].map({"w1": "w2", "w2": "w3", "w3": "w1"})
    return table.assign(x1=table["x1"] + shift, label=table["label"].mask(swapped, others))


def send(client, table):
    """The decisions, each with its row's class as `truth`."""
    items = [{"features": row} for row in table.drop(columns="label").to_dict("records")]
    response = client.post("/predict/batch", json={"items": items})
    assert response.status_code == 200, response.text
    pairs = zip(response.json()["decisions"], table["label"], strict=True)
    return [decision | {"truth": str(truth)} for decision, truth in pairs]


def report(client, decisions):
    outcomes = [{"id": each["id"], "class": each["truth"]} for each in decisions]
    response = client.post("/outcomes", json={"outcomes": outcomes})
    assert response.status_code == 200, response.text
    return decisions


def inspect(client, table):
    return report(client, send(client, table))


def is_wrong(decision):
    return not decision["rejected"] and decision["truth"] not in decision["classes"]


def error_of(decisions):
    return np.mean([is_wrong(decision) for decision in decisions])
