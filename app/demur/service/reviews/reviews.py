"""A worker's access to the review queue."""

import asyncio
from collections import defaultdict
from functools import partial

from pydantic import Field

from demur.ledger.engine.database import Database
from demur.ledger.log.outcomes import read_new_classes
from demur.ledger.log.reading import read_decisions
from demur.ledger.log.reviews import Recheck, done_rechecks
from demur.monitoring.agreement import Agreement, measure_agreement
from demur.service.active import Active
from demur.service.log.new_classes import NewClass, NewClasses
from demur.service.reviews.claims import Claim, ClaimRequest, claim_parts
from demur.service.reviews.queue import QueueWatch, ReviewQueue, describe_queue
from demur.service.runtime.lease import Lease
from demur.service.runtime.periodic import Periodic
from demur.settings import Settings
from demur.shapes import ClassName, Resource
from demur.tables.cells import fold

_WATCH_SECONDS = 10.0
_MOST_PAIRS, _MOST_LISTED = 10_000, 50


class InspectorAgreement(Agreement):
    by: str


class Opinion(Resource):
    by: str
    truth: ClassName


class SecondOpinion(Opinion):
    note: str | None


class SplitOpinion(Resource):
    decision: int
    ref: str | None
    first: Opinion
    second: SecondOpinion


class AgreementStudy(Resource):
    all: Agreement | None
    inspectors: list[InspectorAgreement] = Field(description="The lowest agreement first.")
    disagreements: list[SplitOpinion] = Field(description="The latest 50.")


class Reviews:
    """Its methods block."""

    def __init__(self, settings: Settings, database: Database, active: Active) -> None:
        self._lease, self._database, self._active = Lease(settings.claim_seconds), database, active
        look = partial(asyncio.to_thread, QueueWatch(database).check)
        self.task = Periodic("queue watch", look, _WATCH_SECONDS, waits=True)

    def claim(self, asked: ClaimRequest, author: str | None) -> Claim:
        model = self._active.refresh().model
        return claim_parts(self._database, asked, author, model, self._lease)

    def queue(self) -> ReviewQueue:
        with self._database.read() as connection:
            return describe_queue(connection, self._lease)

    def new_classes(self) -> NewClasses:
        active = self._active.refresh().model.classes
        with self._database.read() as connection:
            parts = read_new_classes(connection)
        found = [NewClass(name=name, parts=parts[name], learned=name in active) for name in parts]
        return NewClasses(new_classes=found)

    def agreement(self) -> AgreementStudy:
        """Each inspector is set against all the others."""
        with self._database.read() as connection:
            done = done_rechecks(connection, _MOST_PAIRS)
            split = [each for each in done if each.first_class != each.second_class][:_MOST_LISTED]
            rows = read_decisions(connection, [each.decision for each in split])
        refs = dict(zip(rows.id.tolist(), rows.ref, strict=True))
        pairs = [(each.first_class, str(each.second_class)) for each in done]
        own, spelt = defaultdict(list), dict[str, str]()  # Each name as it was last spelt.
        for each, pair in zip(done, pairs, strict=True):
            for name, seen in ((each.first_by, pair), (str(each.second_by), pair[::-1])):
                own[spelt.setdefault(fold(name), name)].append(seen)
        inspectors = [InspectorAgreement.of(measure_agreement(own[name]), by=name) for name in own]
        return AgreementStudy(
            all=measure_agreement(pairs) if pairs else None,
            inspectors=sorted(inspectors, key=lambda each: each.agreement),
            disagreements=[_split_opinion(each, refs.get(each.decision)) for each in split],
        )


def _split_opinion(done: Recheck, ref: str | None) -> SplitOpinion:
    first = Opinion(by=done.first_by, truth=done.first_class)
    second = SecondOpinion(
        by=str(done.second_by), truth=str(done.second_class), note=done.second_note
    )
    return SplitOpinion(decision=done.decision, ref=ref, first=first, second=second)
