"""What `?explain=true` adds to a decision."""

from typing import Any

from demur.deciding.causes import find_causes
from demur.deciding.decisions import Decisions
from demur.model.scoring.scores import CRITERIA
from demur.rules.rule.answers import best_options
from demur.rules.rule.rule import Rule


def explain(decisions: Decisions, rule: Rule) -> list[dict[str, Any]]:
    """For each row, every criterion, the cheapest few answers, and why it was held."""
    scored, documents = decisions.scored, decisions.documents()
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
            "why": find_causes(scored.model, scored.batch.x[row], documents[row]),
        }
        for row, options in enumerate(best_options(rule, scored.scores))
    ]
