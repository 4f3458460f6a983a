"""Hands each held part to one inspector at a time."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import ConfigDict, Field

from demur.errors import InvalidInput
from demur.ledger.engine.database import Database
from demur.ledger.head import Head, lock_head
from demur.ledger.log import reviews
from demur.ledger.log.outcomes import outcomes_of
from demur.ledger.log.reading import DecisionRows, read_decisions
from demur.ledger.log.search import Filter, find_ids, ids_after
from demur.model.model import Model
from demur.rules.policy.fields import Document, Text
from demur.service.log.outcome_requests import Id
from demur.service.log.rechecks import Inspector, is_same_name
from demur.service.runtime.lease import Lease
from demur.shapes import Resource, Stamp

_SHOWN_BLIND = ("id", "at", "ref", "context", "revision", "model", "audit", "hold")


class ClaimRequest(Document):
    """A claim replaces the inspector's last one, whose parts come first again."""

    by: Annotated[Text, Field(min_length=1, max_length=200)] | None = Field(
        None, description="Who asks. By default, the name of the key."
    )
    screen: Annotated[Text, Field(min_length=1, max_length=40)] | None = Field(
        None, description="Keeps apart the claims of those who share a key, and give no `by`."
    )
    limit: int = Field(1, strict=True, ge=0, le=100, description="0 gives everything back.")
    id: Id | None = Field(None, description="Only this part, if it is free.")
    skip: list[Id] = Field([], max_length=1000, description="Parts to leave to the others.")


class ClaimedPart(Resource):
    """Unless it is `blind`, it also has every other field of a decision."""

    model_config = ConfigDict(extra="allow")

    id: int
    at: Stamp
    ref: str | None
    model: str
    audit: bool
    features: dict[str, Any]
    blind: bool = Field(description="An audit or a second inspection: the answer is left out.")
    recheck: bool = Field(description="Send its outcome with `recheck`.")


class Claim(Resource):
    decisions: list[ClaimedPart]
    until: Stamp = Field(description="When it lapses. Claim again before then to keep it.")
    own: bool = Field(
        description="You have inspected the part that `id` names, so you cannot recheck it."
    )


def claim_parts(
    database: Database, asked: ClaimRequest, author: str | None, model: Model, lease: Lease
) -> Claim:
    who = Inspector(asked.by, author)
    if who.name is None:
        raise InvalidInput("Give `by`, the name of the inspector who asks.", field="by")
    holder = f"{who.name} at screen {asked.screen}" if asked.screen and not asked.by else who.name
    with database.write() as connection:
        locked, claims = lock_head(connection), reviews.live_claims(connection, *lease.span())
        held = sorted(number for number, name in claims.items() if is_same_name(name, holder))
        passed = claims.keys() - held | set(asked.skip)
        free = _free_parts(connection, locked, asked, who, held, passed)
        numbers, until = list(islice(free, asked.limit)), lease.end()
        reviews.replace_claims(connection, holder, held, numbers, until)
        _note_handing(connection, numbers, who.name)
        rows = read_decisions(connection, numbers, "document", "features")
        is_own = asked.id is not None and _has_inspected(connection, who, asked.id)
    shown = [_show(rows, place, model) for place in rows.id.searchsorted(numbers)]
    return Claim(decisions=shown, until=until, own=is_own)


def _has_inspected(connection: sa.Connection, who: Inspector, number: int) -> bool:
    return any(map(who.may_have_made, outcomes_of(connection, [number])))


def _note_handing(connection: sa.Connection, numbers: Sequence[int], name: str) -> None:
    """A second inspection stays one after its claim has lapsed."""
    for drawn in reviews.rechecks_of(connection, numbers).values():
        names = drawn.handed_to or []
        if not any(is_same_name(name, each) for each in names):
            reviews.update_recheck(connection, drawn._replace(handed_to=[*names, name]))


def _rechecks_for(connection: sa.Connection, who: Inspector, most: int) -> list[int]:
    """SQL cannot compare names as demur does, so each of their spellings is left out once met."""
    spellings: set[Inspector] = set()
    while True:
        numbers = reviews.open_rechecks(connection, most, but=spellings)
        own = filter(who.may_have_made, outcomes_of(connection, numbers))
        if not (met := {Inspector(each.inspector, each.author) for each in own}):
            return numbers
        spellings |= met


def _free_parts(
    connection: sa.Connection,
    locked: Head,
    asked: ClaimRequest,
    who: Inspector,
    held: list[int],
    passed: set[int],
) -> Iterator[int]:
    """Audits come first, since the guarantees wait on them. Second inspections come next."""
    log, own = ids_after(locked, None), held if asked.id is None else [asked.id]
    drawn, most = reviews.rechecks_of(connection, own), asked.limit + len(passed) + len(own)
    rows = read_decisions(connection, own)

    def is_open(number: int) -> bool:
        if number in drawn:
            return not drawn[number].done and not _has_inspected(connection, who, number)
        return number in rows.id[rows.hold & ~rows.answered]

    for source in (
        lambda: filter(is_open, own),
        lambda: find_ids(connection, log, most, Filter(pending=True, audit=True)),
        lambda: _rechecks_for(connection, who, most),
        lambda: find_ids(connection, log, most, Filter(pending=True, audit=False)),
    ):
        for number in source():
            if number not in passed:
                passed.add(number)
                yield number
        if asked.id is not None:
            return


def _show(rows: DecisionRows, place: int, model: Model) -> ClaimedPart:
    """A blind part has nothing of the model's answer, which may be all that its features are."""
    decision, features = rows.document[place], rows.features[place]
    is_recheck = bool(rows.answered[place])
    if is_blind := decision["audit"] or is_recheck:
        scores = {*decision["probabilities"], *(model.schema.names if model.schema.members else ())}
        decision = {name: decision[name] for name in _SHOWN_BLIND if name in decision}
        features = {
            name: value
            for name, value in features.items()
            if not {name, name.rpartition("@")[0]} & scores
        }
    return ClaimedPart(**decision, features=features, blind=is_blind, recheck=is_recheck)
