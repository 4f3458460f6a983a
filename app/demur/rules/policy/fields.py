"""The value types of a policy, strict enough that a slip is refused and not reinterpreted."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, GetPydanticSchema, PlainValidator
from pydantic_core import PydanticCustomError

LARGEST = 1e6  # Of a cost, weight or limit: past this the master LP loses its precision.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# A list stops at its first fault. pydantic's own marker cannot stand in a union.
FAIL_FAST = GetPydanticSchema(lambda kind, build: {**build(kind), "fail_fast": True})


class Document(BaseModel):
    """An immutable JSON object that refuses unknown fields and dumps under its JSON names."""

    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True)


def mistake(message: str) -> PydanticCustomError:
    """A validation error that shows `message` as it is."""
    return PydanticCustomError("invalid_value", "{message}", {"message": message})


def is_absent(value: object) -> bool:
    return value is None


def listed(classes: str | list[str] | None) -> list[str]:
    """A `class` or `as` field as a list, however it was written."""
    return [classes] if isinstance(classes, str) else classes or []


def _storable(text: str) -> str:
    if _UNSTORABLE.search(text):
        raise mistake("must not hold a null character or half of a surrogate pair")
    return text


def _class_name(value: Any) -> str:
    if not isinstance(value, str | int | float):
        raise mistake("must be a class name, as text, a number, true or false")
    return _storable(str(value))


def _class_names(value: Any) -> str | list[str]:
    if not isinstance(value, list):
        return _class_name(value)
    if not value:
        raise mistake("must name at least one class")
    return [_class_name(item) for item in value]


def _segment_names(value: Any) -> str | list[str]:
    names = value if isinstance(value, list) else [value]
    if not 0 < len(names) <= 1000 or not all(isinstance(n, str | int | float) for n in names):
        raise mistake("must be a value of the column, or a list of 1 to 1,000 of them")
    return _class_names(value)


Text = Annotated[str, Field(strict=True), AfterValidator(_storable)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-LARGEST, le=LARGEST)]
Cost = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=0, le=LARGEST)]
Share = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=0, le=1)]
Matrix = Annotated[list[Annotated[list[Number], FAIL_FAST]], Field(min_length=1), FAIL_FAST]
ClassName = Annotated[str, PlainValidator(_class_name, json_schema_input_type=str | float | bool)]
ClassNames = Annotated[
    str | list[str],
    PlainValidator(
        _class_names, json_schema_input_type=str | float | list[str | float | bool] | bool
    ),
]
ColumnName = Annotated[Text, Field(min_length=1, max_length=200)]
SegmentNames = Annotated[
    str | list[str],
    PlainValidator(_segment_names, json_schema_input_type=str | float | list[str | float]),
]
