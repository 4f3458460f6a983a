"""The limits: what they are, what they were, what others would cost, and changing them."""

import asyncio
from typing import Annotated

from fastapi import Body, Query, Response
from pydantic import Field

from demur.api.answers import tagged
from demur.api.parameters import CurrentLine, HistoryCursor, PathId, RevisionPreconditions
from demur.api.problem_details import documented
from demur.api.roles import OPERATE, READ
from demur.api.routing import new_router, under
from demur.errors import InvalidInput
from demur.ledger.control import revisions
from demur.rules.policy.fields import Text
from demur.rules.policy.policy import Policy
from demur.service.line import Line
from demur.service.revisions.maps import DecisionMap
from demur.service.revisions.resources import (
    Frontier,
    Preview,
    RefusedPolicy,
    Revision,
    frontier_of,
    preview_of,
)
from demur.shapes import Resource, Shape

router = new_router("constraints")

MAX_FRONTIER_POINTS = 100

Certify = Annotated[
    bool, Query(description="If false, a forecast from the tune rows, which spends no confidence.")
]


class FrontierRequest(Shape):
    policy: Policy
    vary: int = Field(ge=0, strict=True, description="The index of the constraint to vary.")
    values: list[Annotated[float, Field(strict=True)]] = Field(
        fail_fast=True,
        min_length=1,
        max_length=MAX_FRONTIER_POINTS,
        description="The values of its `max`.",
    )


class RestoreRequest(Shape):
    note: Annotated[Text, Field(max_length=2000)] | None = Field(
        default=None, description="By default, that of the earlier revision."
    )


class History(Resource):
    revisions: list[Revision]
    next: int


class Refusals(Resource):
    refusals: list[RefusedPolicy]
    next: int


@router.get("/constraints", READ, response_model=Revision)
def get_constraints(line: CurrentLine) -> Response:
    """The active revision."""
    return tagged(line.history.current().with_notices(*line.learning.notices()))


@router.put("/constraints", OPERATE, response_model=Revision, responses=documented(409, 412, 413))
async def put_constraints(
    policy: Policy, line: CurrentLine, preconditions: RevisionPreconditions
) -> Response:
    """Replace the whole policy. Once this has answered, no worker decides by an older rule."""
    stored = await line.changes.run(line.policies.put, policy, preconditions)
    learning = await asyncio.to_thread(line.learning.notices) if policy.learn else []
    return await asyncio.to_thread(_new_revision, line, stored, *learning)


def _new_revision(line: Line, stored: revisions.Revision, *notices: str) -> Response:
    """With what the pending changes will do to it."""
    return tagged(line.history.show(stored).with_notices(*notices, *line.scheduler.notices()))


@router.post("/constraints/preview", READ, responses=documented(409, 413))
async def preview_constraints(
    policy: Policy, line: CurrentLine, certify: Certify = True
) -> Preview:
    """What a PUT would answer. Nothing is stored."""
    model, output = await line.previews.run(line.policies.preview, policy, certify=certify)
    return preview_of(model, output)


@router.post("/constraints/frontier", READ, responses=documented(413))
async def trace_frontier(
    body: FrontierRequest, line: CurrentLine, certify: Certify = True
) -> Frontier:
    """A result or a refusal for each value of one constraint's limit. Nothing is stored."""
    outputs = []
    for policy in _variants(body):
        with under("policy"):  # One turn in the queue for each point, so that others get theirs.
            _, output = await line.previews.run(line.policies.preview, policy, certify=certify)
        outputs.append(output)
    return frontier_of(body.values, outputs)


@router.post("/constraints/map", READ, responses=documented(409, 413))
async def map_decisions(policy: Policy, line: CurrentLine) -> DecisionMap:
    """For a model of two features, a forecast of the answer at each point of a grid."""
    return await line.previews.run(line.mapper.forecast, policy)


def _variants(body: FrontierRequest) -> list[Policy]:
    policies = []
    for index, value in enumerate(body.values):
        try:
            policies.append(body.policy.with_limit(body.vary, value))
        except InvalidInput as error:
            if error.facts["field"] == "values":
                error.facts["field"] = f"values.{index}"
            raise
    return policies


@router.get("/constraints/history", READ)
def list_revisions(line: CurrentLine, cursor: Annotated[HistoryCursor, Query()]) -> History:
    """Every revision, oldest first."""
    page = line.history.page(cursor.after, cursor.limit, **cursor.how())
    return History(revisions=page, next=page[-1].revision if page else cursor.after)


@router.get("/constraints/refusals", READ)
def list_refusals(line: CurrentLine, cursor: Annotated[HistoryCursor, Query()]) -> Refusals:
    """Well-formed policies that were refused, with the reason, oldest first."""
    page = line.history.refusals(cursor.after, cursor.limit, **cursor.how())
    return Refusals(refusals=page, next=page[-1].id if page else cursor.after)


@router.get("/constraints/{revision}", READ, response_model=Revision, responses=documented(404))
def get_revision(revision: PathId, line: CurrentLine) -> Response:
    """One revision."""
    return tagged(line.history.revision(revision))


@router.post(
    "/constraints/{revision}/restore",
    OPERATE,
    response_model=Revision,
    responses=documented(404, 409, 412),
)
async def restore_revision(
    revision: PathId,
    body: Annotated[RestoreRequest, Body(default_factory=RestoreRequest)],
    line: CurrentLine,
    preconditions: RevisionPreconditions,
) -> Response:
    """An earlier revision's policy, solved on the active model, as a new revision."""
    stored = await line.changes.run(line.policies.restore, revision, preconditions, body.note)
    return await asyncio.to_thread(_new_revision, line, stored)
