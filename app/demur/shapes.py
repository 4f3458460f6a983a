"""The bases of requests and responses, from whose types the OpenAPI document is made."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    PlainSerializer,
    WithJsonSchema,
)
from pydantic_core import CoreSchema, core_schema


def stamp(moment: datetime) -> str:
    """RFC 3339 text, such as 2026-03-02T09:14:07.112Z."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


Stamp = Annotated[
    datetime,
    PlainSerializer(stamp, when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
ClassName = Annotated[str, Field(alias="class")]
"""For a member that JSON calls `class`, which is a keyword in Python."""


class Shape(BaseModel):
    """A request's body or query. It refuses unknown members, so that none is ignored unseen."""

    model_config = ConfigDict(extra="forbid")


class Resource(BaseModel):
    """A response, or a part of one. It is defined beside the code that builds it."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True
    )

    @classmethod
    def of(cls, record: object, **given: Any) -> Self:
        """From the like-named attributes of a row or a record, and the members that are `given`."""
        names = (name for name in cls.model_fields if hasattr(record, name))
        return cls(**{name: getattr(record, name) for name in names} | given)


@dataclass(frozen=True)
class StoredAs:
    """Marks stored JSON, which is documented as `shape` and sent exactly as it was stored.

    Today's type would fill in members that an earlier release did not write.
    """

    shape: Any

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_wrap_validator_function(
            lambda stored, _validate: stored,
            handler.generate_schema(self.shape),
            serialization=core_schema.simple_ser_schema("any"),
        )
