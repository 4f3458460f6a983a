"""An earlier model, put back on the line."""

import asyncio
from typing import Annotated

from fastapi import Body, Path, Response

from demur.api.answers import tagged
from demur.api.parameters import CurrentLine, RevisionPreconditions
from demur.api.problem_details import documented
from demur.api.roles import OPERATE
from demur.api.routing import new_router
from demur.service.models.deploying import RollbackRequest, restore_earlier
from demur.service.revisions.resources import Revision

router = new_router("constraints")


@router.post(
    "/models/{id}/restore",
    OPERATE,
    response_model=Revision,
    responses=documented(404, 409, 412, 413),
)
async def restore_model(
    id: Annotated[str, Path(pattern=r"^[\w-]{1,64}$")],
    body: Annotated[RollbackRequest, Body(default_factory=RollbackRequest)],
    line: CurrentLine,
    preconditions: RevisionPreconditions,
) -> Response:
    """A model that this line has served, under the active policy, as a new revision."""
    stored = await line.changes.run(restore_earlier, line.pipeline, id, body, preconditions)
    return tagged(await asyncio.to_thread(line.history.show, stored))
