"""What `?explain=true` adds to a decision."""

from typing import Any

from demur.deciding.decisions import ScoredBatch
from demur.model.scores import CRITERIA
from demur.rules.rule.answers import best_options
from demur.rules.rule.rule import Rule


def explain(scored: ScoredBatch, rule: Rule) -> list[dict[str, Any]]:
    """For each row, every criterion and the cheapest few answers."""
    classes, criteria = scored.model.classes, scored.scores.criteria
    return [
        {
            "criteria": {
                name: float(criteria[name][row]) if name in criteria else None for name in CRITERIA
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
        for row, options in enumerate(best_options(rule, scored.scores))
    ]
