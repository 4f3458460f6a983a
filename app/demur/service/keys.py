"""Makes, revokes and recognises API keys.

A request costs no query: a worker trusts its copy of the keys for a short lease. Whoever changes
a key waits out that lease, so that the change holds on every replica once it has been reported.
"""

import hashlib
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass

from demur.errors import InvalidInput
from demur.ledger.callers.keys import Key, Role, add_key, list_keys, mark_revoked
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.ledger.schema import api_keys
from demur.service.runtime.serial import SerialExecutor

LEASE_SECONDS = 0.5
_MAX_NAME_LENGTH = 100


def create_key(database: Database, name: str, role: Role) -> str:
    """The new key itself, which is not stored."""
    _check_name(name)
    secret = f"demur_{secrets.token_urlsafe(32)}"
    with database.write() as connection:
        lock_head(connection)
        add_key(connection, name, role, _digest(secret.encode()))
    time.sleep(LEASE_SECONDS)
    return secret


def revoke_key(database: Database, name: str) -> None:
    _check_name(name)
    with database.write() as connection:
        lock_head(connection)
        mark_revoked(connection, name)
    time.sleep(LEASE_SECONDS)


def has_had_keys(database: Database) -> bool:
    """It may be asked of a database that is not set up yet."""
    if not database.has_table(api_keys):
        return False
    with database.read() as connection:
        return bool(list_keys(connection))


@dataclass(frozen=True)
class _Copy:
    read_at: float
    required: bool
    live: Mapping[bytes, Key]


class Keyring:
    """A worker's copy of the keys. Use it from the event loop."""

    def __init__(self, database: Database, timeout: float) -> None:
        self._database = database
        self._timeout = timeout
        self._copy = _Copy(0.0, False, {})
        self._read()
        self._thread = SerialExecutor("keys")

    @property
    def required(self) -> bool:
        """Whether a key has ever existed. Once true, it stays true in this process."""
        return self._copy.required

    def is_current(self) -> bool:
        """Whether the lease holds. A busy worker renews it early, and so never has to wait."""
        age = time.monotonic() - self._copy.read_at
        if age > LEASE_SECONDS / 2:
            self._thread.single_flight(self._read)
        return age < LEASE_SECONDS

    async def renew(self) -> None:
        """Wait for a copy that has every change which was reported before this call."""
        oldest = time.monotonic() - LEASE_SECONDS
        while self._copy.read_at <= oldest:
            await self._thread.query(self._read, self._timeout)

    def find(self, secret: bytes) -> Key | None:
        return self._copy.live.get(_digest(secret))

    async def close(self) -> None:
        await self._thread.close()

    def _read(self) -> None:
        began = time.monotonic()
        with self._database.read() as connection:
            keys = list_keys(connection)
        live = {key.digest: key for key in keys if key.revoked_at is None}
        self._copy = _Copy(began, self._copy.required or bool(keys), live)


def _digest(secret: bytes) -> bytes:
    # A key is 256 random bits, so a slow hash would add nothing but time.
    return hashlib.sha256(secret).digest()


def _check_name(name: str) -> None:
    if not (name.strip() and name.isprintable() and len(name) <= _MAX_NAME_LENGTH):
        raise InvalidInput(
            f"A key's name is 1 to {_MAX_NAME_LENGTH} printable characters, such as line-3.",
            field="name",
        )
