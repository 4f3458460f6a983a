"""Reads the `Idempotency-Key` header, and hashes it and the request for the ledger."""

from hashlib import sha256
from typing import Annotated

from fastapi import Depends, Header, Request
from starlette.types import Scope

from demur.api.multipart import boundary_of
from demur.errors import InvalidInput
from demur.ledger.callers.receipts import IdempotencyKey

_MAX_LENGTH = 255


def idempotency_key_of(scope: Scope, body: bytes) -> IdempotencyKey | None:
    """A key is scoped to its caller and route. A retry must have the same query and body."""
    state = scope["state"]
    key = state["idempotency_key"]
    if key is None:
        return None
    if not 0 < len(key) <= _MAX_LENGTH:
        raise InvalidInput(
            f"Idempotency-Key has {len(key):,} bytes. Send 1 to {_MAX_LENGTH}, such as a UUID.",
            field="Idempotency-Key",
        )
    # No name, method or header can hold a line break, so the joined fields are unambiguous.
    owner = f"\n{state.get('author', '')}\n{scope['method']}\n{scope['path']}"
    request = sha256(scope["query_string"] + b"\n")
    if boundary := boundary_of(scope, body):
        body = body.replace(boundary, b"")  # A client draws a new one for each try.
    request.update(body)
    return IdempotencyKey(sha256(key + owner.encode()).digest()[:16], request.digest()[:16])


async def _idempotency_key(
    request: Request,
    _key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key",
            description="A repeat with the same key gets the first answer, and stores nothing.",
            json_schema_extra={"minLength": 1, "maxLength": _MAX_LENGTH},
        ),
    ] = None,
) -> IdempotencyKey | None:
    return idempotency_key_of(request.scope, await request.body())


Idempotent = Annotated[IdempotencyKey | None, Depends(_idempotency_key)]
