"""A worker's access to the log of decisions and outcomes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import orjson
from pydantic import Field

from demur.deciding.batch import Batch
from demur.deciding.causes import Why, find_causes
from demur.deciding.fields import Decision
from demur.errors import NotFound
from demur.ledger.callers.receipts import IdempotencyKey
from demur.ledger.engine.database import Database
from demur.ledger.head import last_decision
from demur.ledger.log import outcomes, paging, search
from demur.ledger.log.pictures import describe_picture
from demur.ledger.log.reading import read_decision
from demur.model.model import Model
from demur.service.active import Active, load_model
from demur.service.log.export import export_csv
from demur.service.log.feed import Feed, PageRequest
from demur.service.log.outcomes import PresentOutcome, present_outcome, record_outcomes
from demur.settings import Settings
from demur.shapes import Resource


class KeptImage(Resource):
    media_type: str
    heat: list[list[float]] | None = Field(
        description="How odd each patch is, from 0 to 1, from the top row down."
    )


class LoggedDecision(Decision):
    features: dict[str, Any] = Field(description="The values as they were sent, by name.")
    outcome: PresentOutcome | None = Field(description="The true class, once it is known.")
    why: list[Why] = Field(default_factory=list, description="The features that got it held.")
    image: KeptImage | None = Field(default=None, description="Null unless a picture is kept.")


class Log:
    """Use the coroutines from the event loop. The other methods block."""

    def __init__(self, settings: Settings, database: Database, active: Active) -> None:
        self._settings, self._database, self._active = settings, database, active
        self._earlier: Model | None = None
        self._decisions = Feed(database, last_decision, settings.max_waiting_polls)
        self._outcomes = Feed(database, outcomes.last_outcome, settings.max_waiting_polls)

    async def page_decisions(
        self, page: PageRequest, wanted: search.Filter
    ) -> search.FoundDecisions:
        return await self._decisions.page(
            page,
            partial(search.page_forward, limit=page.limit, wanted=wanted),
            partial(search.page_back, limit=page.limit, wanted=wanted),
        )

    async def page_outcomes(self, page: PageRequest) -> paging.Page[outcomes.Outcome]:
        pager = paging.Pager(
            outcomes.last_outcome, outcomes.list_outcomes, page.limit, paging.check_outcome_cursor
        )
        return await self._outcomes.page(page, pager.forward, pager.back)

    def describe_decision(self, number: int) -> dict[str, Any]:
        """A `LoggedDecision`: with the features that it was made on, and its outcome."""
        with self._database.read() as connection:
            row = read_decision(connection, number, "document", "features")
            outcome = present_outcome(connection, number)
            image = describe_picture(connection, number)
        [logged], [features] = row.document, row.features
        return {
            **logged,
            "features": orjson.Fragment(orjson.dumps(features)),  # They may be as deep as JSON may.
            "outcome": outcome and outcome.model_dump(mode="json"),
            "why": self._explain(logged, features) if logged["decision"] != "label" else [],
            "image": image,
        }

    def _explain(self, decision: dict[str, Any], features: dict[str, Any]) -> list[dict[str, Any]]:
        model = self._active.snapshot.model
        if model.id != decision["model"]:
            try:
                model = self._earlier = load_model(self._database, decision["model"], self._earlier)
            except NotFound:  # It was a learned model, and has been pruned.
                return []
        [row] = Batch.encode(model.schema, [features]).x
        return list(map(dict, find_causes(model, row, decision)))

    def export(self, after: int | None, wanted: search.Filter) -> Iterator[bytes]:
        return export_csv(self._database, self._active.snapshot.model, after, wanted)

    def record_outcomes(
        self, content: bytes, author: str | None, key: IdempotencyKey | None, *, is_table: bool
    ) -> bytes:
        classes = self._active.refresh().model.classes
        return record_outcomes(
            self._database, self._settings, classes, content, author, key, is_table=is_table
        )

    def announce(self, last_decision: int) -> None:
        """Wake the polls that wait for a decision. Call it on the event loop."""
        self._decisions.announce(last_decision)

    def end_polls(self) -> None:
        self._decisions.close()
        self._outcomes.close()
