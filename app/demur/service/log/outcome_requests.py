"""Reads the body of POST /outcomes, as JSON or as a table."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from demur.body_limits import limit_sizes
from demur.documents import invalid_input, parse_json
from demur.errors import InvalidInput
from demur.ledger.schema import MAX_ID
from demur.rules.policy.fields import ClassName, Document, Text, mistake
from demur.service.predict.requests import limit_rows, locate, most_values, read_rows
from demur.settings import Settings
from demur.tables.cells import fold, quote_all, read_flag

Id = Annotated[int, Field(strict=True, ge=0, le=MAX_ID)]

_COLUMNS = ("id", "ref", "class", "by", "note", "new_class", "if_outcome")


class Inspection(Document):
    """The true class of one decision, which `id` or `ref` names."""

    id: Id | None = None
    ref: Text | None = Field(
        None, description="Alone, it names the decision that stands for that part."
    )
    truth: ClassName = Field(alias="class")
    by: Annotated[Text, Field(max_length=200)] | None = Field(None, description="Who says so.")
    note: Annotated[Text, Field(max_length=2000)] | None = None
    new_class: bool = Field(
        False, strict=True, description="To record a class that the model lacks."
    )
    if_outcome: Id | None = Field(
        None, description="The outcome that the sender saw, or null for none. Without it, any."
    )
    recheck: bool = Field(
        False, strict=True, description="A second inspection, which replaces nothing."
    )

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
    outcomes: list[Inspection] = Field(fail_fast=True)


class OutcomeRequest(NamedTuple):
    """A table also has `row_numbers`, as a spreadsheet counts, and `notices` of skipped rows."""

    inspections: list[Inspection]
    row_numbers: Sequence[int] = ()
    notices: Sequence[str] = ()


def read_outcomes(content: bytes, settings: Settings, *, is_table: bool) -> OutcomeRequest:
    if is_table:
        return _read_table(content, settings)
    return OutcomeRequest(_check(parse_json(content, most_values=most_values(settings)), settings))


def _read_table(content: bytes, settings: Settings) -> OutcomeRequest:
    """An inspector's sheet may have other columns, and spell these in any letter case."""
    names, rows, numbers, notices = read_rows(content, settings)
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
        for column in ("id", "if_outcome"):
            digits = fold(item.get(column, ""))  # A spreadsheet may save 7 as 7.0.
            if digits.isdecimal() and len(digits) < 20:
                item[column] = int(digits)
        if "if_outcome" in known:
            item.setdefault("if_outcome", None)
        if "new_class" in item:
            item["new_class"] = read_flag(item["new_class"])
    inspections = _check({"outcomes": items}, settings, numbers)
    return OutcomeRequest(inspections, numbers, notices.messages())


def _check(document: Any, settings: Settings, row_numbers: Sequence[int] = ()) -> list[Inspection]:
    if isinstance(document, dict) and isinstance(document.get("outcomes"), list):
        limit_rows(len(document["outcomes"]), settings, "outcomes")
    limit_sizes(document, settings.max_batch_rows)
    try:
        return Inspections.model_validate(document).outcomes
    except ValidationError as error:
        faults = error.errors()
        if not row_numbers:
            raise invalid_input(faults, document) from None
        _, index, *column = faults[0]["loc"]
        detail = ": ".join([*map(str, column[:1]), f"{faults[0]['msg']}."])
        fault = InvalidInput(detail, field=column[0] if column else "id")
        raise locate(fault, "outcomes", int(index), row_numbers) from None
