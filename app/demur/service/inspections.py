"""Records what inspections found: all of a request's outcomes, or none."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Self

import orjson
import sqlalchemy as sa
from pydantic import Field, ValidationError, field_validator, model_validator

from demur.errors import AmbiguousRef, DemurError, InvalidInput, NotFound, TooLarge
from demur.ledger import outcomes
from demur.ledger.database import Database
from demur.ledger.decisions import absent_decision, read_decision
from demur.ledger.head import lock_head
from demur.ledger.outcomes import Finding, Outcome
from demur.ledger.receipts import Claim, Receipt, add_receipts, find_receipts
from demur.ledger.schema import MAX_ID
from demur.ledger.times import stamp
from demur.rules.class_index import ClassIndex
from demur.rules.fields import ClassName, Document, Text, mistake
from demur.service.documents import invalid_input, parse_json
from demur.service.orders import read_rows
from demur.settings import Settings
from demur.tables.cells import quote, quote_all

_IDS_SHOWN = 10
_COLUMNS = ("id", "ref", "class", "by")


class Inspection(Document):
    """The true class of one decision, which `id` or `ref` names."""

    id: Annotated[int, Field(strict=True, ge=0, le=MAX_ID)] | None = None
    ref: Text | None = Field(None, description="Alone, it must name exactly one decision.")
    truth: ClassName = Field(alias="class")
    by: Annotated[Text, Field(max_length=200)] | None = Field(None, description="Who says so.")

    @field_validator("ref", mode="before", json_schema_input_type=str | int | None)
    @classmethod
    def _as_text(cls, ref: Any) -> Any:
        return str(ref) if type(ref) is int else ref

    @model_validator(mode="after")
    def _names_a_decision(self) -> Self:
        if self.id is None and self.ref is None:
            raise mistake("give the decision's `id`, or its `ref`")
        return self


class Inspections(Document):
    outcomes: list[Inspection]


def record_outcomes(
    database: Database,
    settings: Settings,
    content: bytes,
    author: str | None,
    claim: Claim | None = None,
    *,
    is_table: bool = False,
) -> bytes:
    """From the body of POST /outcomes to its answer."""
    with database.read() as connection:
        # Asked first, since a ref that named one decision then may name two by now.
        if first := _first_answer(connection, claim):
            return first
    document = _read_table(content, settings) if is_table else parse_json(content)
    inspections = _check(document, settings, is_table=is_table)
    with database.read() as connection:
        findings = _resolve(connection, inspections, is_table=is_table)
    with database.write() as connection:
        locked = lock_head(connection)
        if first := _first_answer(connection, claim):
            return first
        if findings and (oldest := min(each.decision for each in findings)) <= locked.last_pruned:
            raise absent_decision(connection, oldest)
        stored = outcomes.add_outcomes(connection, findings, author)
        answer = orjson.dumps({"outcomes": list(map(outcome_document, stored))})
        if claim:
            add_receipts(connection, {claim.key: Receipt(claim.request, answer)})
    return answer


def outcome_document(outcome: Outcome) -> dict[str, Any]:
    return {
        "id": outcome.id,
        "at": stamp(outcome.at),
        "decision": outcome.decision,
        "ref": outcome.ref,
        "class": outcome.truth,
        "by": outcome.inspector,
        "author": outcome.author,
        "replaces": outcome.replaces,
    }


def describe_outcome(connection: sa.Connection, decision: int) -> dict[str, Any] | None:
    """A decision's present outcome, with those that it corrected."""
    history = list(map(outcome_document, outcomes.outcomes_of(connection, [decision])))
    return history[-1] | {"earlier": history[:-1]} if history else None


def _first_answer(connection: sa.Connection, claim: Claim | None) -> bytes | None:
    receipt = claim and find_receipts(connection, [claim.key]).get(claim.key)
    return receipt.answer_to(claim) if claim and receipt else None


def _read_table(content: bytes, settings: Settings) -> dict[str, Any]:
    """An inspector's sheet may have other columns, and spell these in any letter case."""
    names, rows = read_rows(content, settings)
    known = [name.casefold() for name in names if name.casefold() in _COLUMNS]
    if "class" not in known or not {"id", "ref"} & set(known) or len(set(known)) < len(known):
        raise InvalidInput(
            "A table of outcomes needs one column `class`, and one of `id` or `ref`. Its header "
            f"names {quote_all(names)}.",
            field="body",
        )
    items: list[dict[str, Any]] = [
        {
            name.casefold(): cell
            for name, cell in zip(names, row, strict=True)
            if cell and name.casefold() in known
        }
        for row in rows
    ]
    for item in items:
        if item.get("id", "").isdecimal() and len(item["id"]) < 20:
            item["id"] = int(item["id"])
    return {"outcomes": items}


def _check(document: Any, settings: Settings, *, is_table: bool) -> list[Inspection]:
    items = document.get("outcomes") if isinstance(document, dict) else None
    if isinstance(items, list) and len(items) > settings.max_batch_rows:
        raise TooLarge(
            f"The request has {len(items):,} outcomes, and the limit is "
            f"{settings.max_batch_rows:,} (DEMUR_MAX_BATCH_ROWS). Send it in parts.",
            field="outcomes",
            limit=settings.max_batch_rows,
        )
    try:
        return Inspections.model_validate(document).outcomes
    except ValidationError as error:
        faults = error.errors()
        if not is_table:
            raise invalid_input(faults, document) from None
        _, index, *column = faults[0]["loc"]
        detail = ": ".join([*map(str, column[:1]), f"{faults[0]['msg']}."])
        fault = InvalidInput(detail, field=column[0] if column else "id")
        raise _located(fault, int(index), is_table=True) from None


def _resolve(
    connection: sa.Connection, inspections: Sequence[Inspection], *, is_table: bool
) -> list[Finding]:
    """Find each decision, and spell its class as the model that made it does."""

    @cache
    def named(ref: str) -> list[int]:
        return outcomes.decisions_named(connection, ref, _IDS_SHOWN)

    candidates = [named(each.ref or "") if each.id is None else [each.id] for each in inspections]
    origins = outcomes.origins_of(connection, {number for some in candidates for number in some})
    classes: dict[int, ClassIndex] = {}

    def find(inspection: Inspection, numbers: list[int]) -> Finding:
        number = _the_one(inspection, numbers)
        if number not in origins:
            raise NotFound(absent_decision(connection, number).detail, field="id")
        ref, revision = origins[number]
        if inspection.ref not in (None, ref):
            raise InvalidInput(
                f"Decision {number} has the ref {quote(ref)}, not {quote(inspection.ref)}.",
                field="ref",
            )
        if revision not in classes:  # A decision lists them, which saves loading an old model.
            decision = orjson.loads(read_decision(connection, number)[0])
            classes[revision] = ClassIndex(list(decision["probabilities"]))
        known = classes[revision]
        truth = known.names[known.find(inspection.truth, "class")]
        return Finding(number, ref, truth, inspection.by)

    findings = []
    for index, pair in enumerate(zip(inspections, candidates, strict=True)):
        try:
            findings.append(find(*pair))
        except (AmbiguousRef, InvalidInput, NotFound) as error:
            raise _located(error, index, is_table=is_table) from None
    return findings


def _the_one(inspection: Inspection, numbers: list[int]) -> int:
    ref = quote(inspection.ref)
    if not numbers:
        raise NotFound(f"No decision in the log has the ref {ref}.", field="ref")
    if len(numbers) > 1:
        raise AmbiguousRef(
            f"More than one decision has the ref {ref}. Give the `id`: GET /decisions?ref= lists "
            "them all.",
            field="ref",
            ids=numbers,
        )
    return numbers[0]


def _located(error: DemurError, index: int, *, is_table: bool) -> DemurError:
    place = f"Row {index + 1} of the table" if is_table else f"Outcome {index}"
    field = f"outcomes.{index}.{error.facts.get('field', 'id')}"
    return type(error)(f"{place}: {error.detail}", **{**error.facts, "field": field})
