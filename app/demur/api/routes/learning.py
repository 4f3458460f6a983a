"""Where the line's learning stands."""

from demur.api.parameters import CurrentLine
from demur.api.roles import READ
from demur.api.routing import new_router
from demur.service.models.trainer import LearningReport

router = new_router("monitor")


@router.get("/learning", READ)
def get_learning(line: CurrentLine) -> LearningReport:
    """When the next refit is due, and what became of the last."""
    return line.learning.describe()
