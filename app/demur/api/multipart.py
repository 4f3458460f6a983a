"""Reads a prediction that is sent as a form, as `curl -F image=@part.png` does."""

import asyncio
import io
from typing import Any

from python_multipart import FormParser
from python_multipart.multipart import parse_options_header
from starlette.types import Scope

from demur.documents import parse_json
from demur.errors import InvalidInput
from demur.tables.schema.context import PREFIX

_MOST_FIELDS = 32


def boundary_of(scope: Scope, body: bytes) -> bytes | None:
    """None unless the body is multipart. JSON is read as such, whatever it is said to be."""
    if body.startswith(b"{"):
        return None
    stated = dict(scope["headers"]).get(b"content-type", b"")
    if not stated.lower().startswith(b"multipart/form-data"):
        return None
    boundary = parse_options_header(stated)[1].get(b"boundary")
    return boundary if boundary and b"--" + boundary in body else None


def _without_margins(body: bytes, boundary: bytes) -> bytes:
    """What comes before the first boundary, or after the last, means nothing (RFC 2046)."""
    delimiter = b"\r\n--" + boundary
    start = 0 if body.startswith(delimiter[2:]) else body.find(delimiter) + 2
    if (end := body.find(delimiter + b"--")) < 0:
        raise ValueError("it is cut short")
    return body[start:end] + delimiter + b"--\r\n"


def read_form(body: bytes, boundary: bytes) -> dict[str, Any]:
    """As the JSON body would be. `features`, `context` and `reworked` are JSON, the others text."""
    fields: dict[str, bytes] = {}

    def take(name: bytes | None, value: bytes) -> None:
        text = (name or b"").decode(errors="replace")
        if text in fields or len(fields) == _MOST_FIELDS:
            raise InvalidInput(f"A form has up to {_MOST_FIELDS} fields, each once.", field=text)
        fields[text] = value

    def take_file(file: Any) -> None:
        assert isinstance(file.file_object, io.BytesIO)
        take(file.field_name, file.file_object.getvalue())

    parser = FormParser(
        "multipart/form-data",
        lambda field: take(field.field_name, field.value or b""),
        take_file,
        boundary=boundary,
        config={"MAX_MEMORY_FILE_SIZE": len(body) + 1},
    )
    try:
        parser.write(_without_margins(body, boundary))
        parser.finalize()
        document: dict[str, Any] = {
            name: value
            if name == "image"
            else parse_json(value, f"`{name}`")
            if name in ("features", "context", "reworked")
            else value.decode()
            for name, value in fields.items()
        }
    except ValueError as error:
        raise InvalidInput(f"The form cannot be read: {error}.", field="body") from None
    named = {
        name.removeprefix(PREFIX): document.pop(name) for name in fields if name.startswith(PREFIX)
    }
    if named and isinstance(document.setdefault("context", {}), dict):
        document["context"] |= named
    return document


async def read_prediction(scope: Scope, body: bytes) -> Any:
    if boundary := boundary_of(scope, body):
        return await asyncio.to_thread(read_form, body, boundary)
    return parse_json(body)
