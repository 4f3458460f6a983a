"""Models of any number of classes that need no fit, and a reader of the page."""

from html.parser import HTMLParser

import numpy as np

from demur.model.bundle.manifest import build_model
from demur.model.evidence import Evidence, HeldOut
from demur.model.scoring.scorer import Scorer
from demur.model.scoring.scores import Scores
from demur.reports.subject import Subject
from demur.rules.solver import solve_policy
from demur.tables.schema.features import Feature, Schema


def drawn_rows(classes, rows, seed):
    """Rows whose classes are drawn from their posterior, which is therefore calibrated."""
    rng = np.random.default_rng(seed)
    posterior = rng.dirichlet(np.full(classes, 0.5 / classes), rows) + 1e-9
    posterior /= posterior.sum(axis=1, keepdims=True)
    labels = (posterior.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    return HeldOut(Scores({"blend": posterior}), labels)


def bare_model(names, rows=400):
    """One posterior and nothing else: no members, mixtures, trees or novelty."""
    tune, certify = (drawn_rows(len(names), rows, seed) for seed in (0, 1))
    evidence = Evidence(tuple(names), np.full(len(names), 1 / len(names)), tune, certify)
    schema = Schema(tuple(Feature(name, "number") for name in names))
    split = {"train": 0, "tune": rows, "certify": rows}
    card = {"target": "label", "split": split, "warnings": []}
    return build_model(schema, Scorer(), evidence, card)


def under(model, policy, table=None):
    solution = solve_policy(model.evidence, policy, seconds=120)
    return Subject(model, policy, solution.rule, solution.result, "From a test", table)


class Page(HTMLParser):
    """The elements of a page, and the text of each section."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.sections, self._section = [], {}, "head"
        self.feed(str(html))

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        if tag == "section":
            self._section = dict(attrs)["id"]

    def handle_data(self, data):
        self.sections[self._section] = self.sections.get(self._section, "") + data

    def values(self, attribute):
        return [attrs[attribute] for _, attrs in self.elements if attribute in attrs]
