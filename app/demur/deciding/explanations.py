"""What `?explain=true` adds to a decision."""

from typing import Any

from demur.deciding.causes import find_causes
from demur.deciding.decisions import Decisions
from demur.deciding.fields import CostedOption, Explanation
from demur.model.scoring.scores import CRITERIA
from demur.rules.rule.answers import best_options
from demur.rules.rule.rule import Rule


def explain(decisions: Decisions, rule: Rule) -> list[dict[str, Any]]:
    """For each row, every criterion, the cheapest few answers, and why it was held."""
    scored, documents = decisions.scored, decisions.documents()
    classes, criteria = scored.model.classes, scored.scores.criteria
    return [
        Explanation(
            criteria={
                name: float(criteria[name][row]) if name in criteria else None for name in CRITERIA
            },
            options=[
                CostedOption.of(
                    option, decision=option.kind, classes=[classes[at] for at in option.members]
                )
                for option in options
            ],
            why=find_causes(scored.model, scored.batch.x[row], documents[row]),
        ).model_dump()
        for row, options in enumerate(best_options(rule, scored.scores))
    ]
