"""Reads the log of decisions."""

from typing import Annotated, Literal

import orjson
from fastapi import Query, Response
from pydantic import BaseModel, ConfigDict, Field

from demur.api.decision_schemas import DecisionPage, LoggedDecision
from demur.api.problems import documented
from demur.api.routing import CurrentLine, PathId, answer, listing, new_router
from demur.ledger.decisions import read_decision
from demur.ledger.schema import MAX_ID

router = new_router("decisions")

MAX_WAIT_SECONDS = 60


class DecisionCursor(BaseModel):
    model_config = ConfigDict(extra="forbid")

    after: Annotated[int, Field(ge=0, le=MAX_ID)] | Literal["latest"] = Field(
        default=0, description="The `next` of the page before, or `latest` to start from now."
    )
    limit: int = Field(default=100, ge=1, le=1000)
    order: Literal["asc", "desc"] = Field(
        default="asc", description="`desc` starts at the newest decision, and pages back."
    )
    wait: float = Field(
        default=0,
        ge=0,
        le=MAX_WAIT_SECONDS,
        allow_inf_nan=False,
        description="If nothing comes after the cursor yet, wait up to so many seconds for it.",
    )


@router.get("/decisions", response_model=DecisionPage, responses=documented(409))
async def list_decisions(line: CurrentLine, cursor: Annotated[DecisionCursor, Query()]) -> Response:
    """Follow the log. A client that passes each `next` on as `after` sees every decision once."""
    after = None if cursor.after == "latest" else cursor.after
    if cursor.order == "desc":
        page = await line.feed.back(after or None, cursor.limit)
    else:
        page = await line.feed.forward(after, cursor.limit, cursor.wait)
    return answer({"decisions": listing(page.documents), "next": page.next, "ledger": page.ledger})


@router.get("/decisions/{id}", response_model=LoggedDecision, responses=documented(404))
def get_decision(id: PathId, line: CurrentLine) -> Response:
    """One decision, with the features that it was made on."""
    with line.database.read() as connection:
        decision, features = read_decision(connection, id)
    return answer(orjson.loads(decision) | {"features": orjson.Fragment(features), "outcome": None})
