"""Puts scores and answers into the fields of a decision."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from demur.arrays import Floats
from demur.model.model import Model
from demur.model.scores import CRITERIA, Scores
from demur.rules.rule.answers import best_options, decide
from demur.rules.rule.menu import KINDS
from demur.rules.rule.rule import Rule

UNCERTAINTIES = (
    "confidence",
    "task_ambiguity",
    "model_uncertainty",
    "agreement",
    "fusion",
    "error_probability",
    "novelty",
)


def word_decisions(classes: Sequence[str], rule: Rule, scores: Scores) -> list[dict[str, Any]]:
    """For each row, the fields that follow from the model and the rule alone."""
    answers = decide(rule, scores)
    rows = zip(
        answers.kind.tolist(),
        answers.members.argmax(axis=1).tolist(),
        answers.novel.tolist(),
        answers.probabilities.tolist(),
        _uncertainties(answers.probabilities, scores),
        strict=True,
    )
    decisions = []
    for row, (code, first, novel, probabilities, uncertainty) in enumerate(rows):
        kind, named, reason = KINDS[code], [], None
        if kind == "label":
            named = [classes[first]]
        elif kind == "subset":
            members = np.flatnonzero(answers.members[row]).tolist()
            members.sort(key=probabilities.__getitem__, reverse=True)
            named = [classes[index] for index in members]
        else:
            reason = "novel" if novel else "uncertain"
        decisions.append(
            {
                "decision": kind,
                "label": named[0] if kind == "label" else None,
                "classes": named,
                "rejected": kind == "reject",
                "reason": reason,
                "hold": kind != "label",
                "probabilities": dict(zip(classes, probabilities, strict=True)),
                "uncertainty": uncertainty,
            }
        )
    return decisions


def decide_rows(
    model: Model, rule: Rule, x: Floats, warnings: list[list[str]]
) -> list[dict[str, Any]]:
    """The decisions for encoded rows (n, d), less the fields that only the log gives."""
    decisions = word_decisions(model.classes, rule, model.score(x, rule.criteria))
    pairs = zip(decisions, warnings, strict=True)
    return [{"model": model.id, **decision, "warnings": notes} for decision, notes in pairs]


def word_explanations(classes: Sequence[str], rule: Rule, scores: Scores) -> list[dict[str, Any]]:
    """For each row, every criterion and the cheapest few answers."""
    return [
        {
            "criteria": {
                name: float(scores.criteria[name][row]) if name in scores.criteria else None
                for name in CRITERIA
            },
            "options": [
                {
                    "decision": option.kind,
                    "classes": [classes[index] for index in option.members],
                    "cost": float(option.cost),
                }
                for option in options
            ],
        }
        for row, options in enumerate(best_options(rule, scores))
    ]


def _uncertainties(probabilities: Floats, scores: Scores) -> list[dict[str, float | None]]:
    negated_information, safety = scores.criteria.get("mean_kl"), scores.criteria.get("learned")
    columns = {
        "confidence": probabilities.max(axis=1),
        "task_ambiguity": scores.task_ambiguity,
        # 0 − x rather than −x, which would show a zero as -0.0.
        "model_uncertainty": None if negated_information is None else 0.0 - negated_information,
        "agreement": scores.criteria.get("disagree_beta"),
        "fusion": scores.criteria.get("fusion_beta"),
        "error_probability": None if safety is None else 1.0 - safety,
        "novelty": scores.novelty,
    }
    absent = [None] * len(probabilities)
    values = [
        absent if column is None else column.tolist() for column in map(columns.get, UNCERTAINTIES)
    ]
    return [dict(zip(UNCERTAINTIES, row, strict=True)) for row in zip(*values, strict=True)]
