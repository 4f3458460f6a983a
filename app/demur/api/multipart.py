"""Reads a prediction that is sent as a form, as `curl -F image=@part.png` does."""

import asyncio
from typing import Any

from python_multipart.multipart import File, FormParser, parse_options_header
from starlette.datastructures import Headers
from starlette.types import Scope

from demur.documents import parse_json
from demur.errors import InvalidInput
from demur.tables.schema.context import PREFIX

_MOST_FIELDS = 32


async def read_prediction(scope: Scope, body: bytes) -> Any:
    """A form gives what the JSON body would. Its `context.NAME` fields join `context`."""
    if not (boundary := boundary_of(scope, body)):
        return parse_json(body)
    document: dict[str, Any] = {}
    for name, content in (await asyncio.to_thread(_split_form, body, boundary)).items():
        if name in ("features", "context", "reworked"):
            document[name] = parse_json(content, f"`{name}`")
        else:
            document[name] = content if name == "image" else _text(content, f"`{name}`")
    names = [name for name in document if name.startswith(PREFIX)]
    if names and isinstance(document.setdefault("context", {}), dict):
        document["context"] |= {name.removeprefix(PREFIX): document.pop(name) for name in names}
    return document


def boundary_of(scope: Scope, body: bytes) -> bytes | None:
    """None unless the body is multipart. JSON is read as such, whatever it is said to be."""
    if body.startswith(b"{"):
        return None
    media_type, options = parse_options_header(Headers(scope=scope).get("content-type"))
    boundary = options.get(b"boundary") if media_type.lower() == b"multipart/form-data" else None
    return boundary if boundary and b"--" + boundary in body else None


def _split_form(body: bytes, boundary: bytes) -> dict[str, bytes]:
    """Each field as it was sent. Starlette's forms would read broken UTF-8 as Latin-1."""
    fields: dict[str, bytes] = {}

    def take(name: bytes | None, content: bytes | None) -> None:
        text = _text(name or b"", "A field's name")
        if text in fields or len(fields) == _MOST_FIELDS:
            raise InvalidInput(f"A form has up to {_MOST_FIELDS} fields, each once.", field=text)
        fields[text] = content or b""

    def take_file(file: File) -> None:
        file.file_object.seek(0)
        take(file.field_name, file.file_object.read())

    parser = FormParser(
        "multipart/form-data",
        lambda field: take(field.field_name, field.value),
        take_file,
        boundary=boundary,
        config={"MAX_MEMORY_FILE_SIZE": len(body)},  # The disk may be read-only.
    )
    # What comes before the first boundary, or after the last, means nothing (RFC 2046).
    form, end, _ = body[body.index(b"--" + boundary) :].partition(b"\r\n--%s--" % boundary)
    try:
        if not end:  # The parser would drop its last field unseen.
            raise ValueError("it is cut short")
        parser.write(form + end)
    except ValueError as error:
        raise InvalidInput(f"The form cannot be read: {error}.", field="body") from None
    return fields


def _text(content: bytes, what: str) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise InvalidInput(f"{what} is not UTF-8. Send the form in UTF-8.", field="body") from None
