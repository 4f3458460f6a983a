"""Where the line's learning stands."""

from fastapi import Response

from demur.api.answers import answer
from demur.api.parameters import CurrentLine
from demur.api.roles import READ
from demur.api.routing import new_router
from demur.api.schemas.learning import LearningReport

router = new_router("monitor")


@router.get("/learning", READ, response_model=LearningReport)
def get_learning(line: CurrentLine) -> Response:
    """When the next refit is due, and what became of the last."""
    return answer(line.learning.describe())
