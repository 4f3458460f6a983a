"""Reads a prediction that is sent as a form, as `curl -F image=@part.png` does."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from python_multipart.multipart import parse_options_header
from starlette.datastructures import Headers
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.types import Scope

from demur.documents import parse_json
from demur.errors import InvalidInput
from demur.tables.schema.context import PREFIX

_MOST_FIELDS = 32
_PIECE_BYTES = 2**16


async def read_prediction(scope: Scope, body: bytes) -> Any:
    """A form gives what the JSON body would. Its `context.NAME` fields join `context`."""
    if not (boundary := boundary_of(scope, body)):
        return parse_json(body)
    try:
        document = await _read_form(Headers(scope=scope), body, boundary)
    except (MultiPartException, UnicodeError) as error:
        detail = f"The form cannot be read: {str(error).rstrip('.')}."
        raise InvalidInput(detail, field="body") from None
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


async def _read_form(headers: Headers, body: bytes, boundary: bytes) -> dict[str, Any]:
    async def pieces() -> AsyncGenerator[bytes, None]:
        for start in range(body.index(b"--" + boundary), len(body), _PIECE_BYTES):  # No preamble.
            yield body[start : start + _PIECE_BYTES]
            await asyncio.sleep(0)  # Other requests go on meanwhile.

    if b"\r\n--%s--" % boundary not in body:  # The parser would drop its last field unseen.
        raise MultiPartException("it is cut short")
    parser = MultiPartParser(
        headers, pieces(), max_files=_MOST_FIELDS, max_fields=_MOST_FIELDS, max_part_size=len(body)
    )
    parser.spool_max_size = len(body)  # The disk may be read-only.
    document: dict[str, Any] = {}
    for name, sent in (await parser.parse()).multi_items():
        if name in document or len(document) == _MOST_FIELDS:
            raise InvalidInput(f"A form has up to {_MOST_FIELDS} fields, each once.", field=name)
        # A picture with no file name is not UTF-8, and so has been decoded as Latin-1.
        encoding = "latin-1" if name == "image" else "utf-8"
        content = sent.encode(encoding) if isinstance(sent, str) else await sent.read()
        if name in ("features", "context", "reworked"):
            document[name] = parse_json(content, f"`{name}`")
        else:
            document[name] = content if name == "image" else content.decode()
    return document
