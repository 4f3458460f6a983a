"""A copy of every bundle that has been served, so that a replica needs only the database.

A bundle's row holds its manifest. Its other files are stored by their hashes, once however many
models share them.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa

from demur.errors import InvalidInput, NotFound, TooLarge
from demur.ledger.engine.database import Database
from demur.ledger.engine.watchdog import allow_transfer
from demur.ledger.head import lock_head
from demur.ledger.schema import bundle_files, bundles, files
from demur.ledger.times import now
from demur.model.bundle.manifest import damaged
from demur.model.bundle.older import upgrade_manifest
from demur.model.files import ENCODER, MANIFEST
from demur.model.model import Model

# PostgreSQL sends bytes as hex, in a message of at most 1 GiB. So files are read in slices.
_SLICE = 2**26
_LARGEST_FILE = 999_000_000  # Neither database takes a value of more than 1 GB.


def has_bundle(connection: sa.Connection, model: str) -> bool:
    return connection.scalar(sa.select(bundles.c.id).where(bundles.c.id == model)) is not None


def add_bundle(connection: sa.Connection, model: Model) -> None:
    """Keep a model's files, unless they are here already. The head must be locked."""
    if connection.scalar(sa.select(sa.exists().where(bundle_files.c.model == model.id))):
        return
    digests = _digests(model)
    query = sa.select(files.c.digest).where(files.c.digest.in_(digests.values()))
    stored = set(connection.scalars(query))
    for digest, name in {digest: name for name, digest in digests.items()}.items():
        if digest not in stored:
            _allow_packing(connection, len(model.files[name]))
            connection.execute(files.insert(), {"digest": digest, "content": _packed(model, name)})
    row = {"content": _packed_manifest(model)}
    if has_bundle(connection, model.id):
        connection.execute(bundles.update().where(bundles.c.id == model.id).values(row))
    else:
        connection.execute(bundles.insert(), row | {"id": model.id, "at": now()})
    listed = [{"model": model.id, "name": name, "digest": each} for name, each in digests.items()]
    connection.execute(bundle_files.insert(), listed)


def mend_bundle(database: Database, model: Model) -> bool:
    """Replace whatever is damaged of the stored copy, or of files that other models share."""
    with database.read() as connection:
        intact = {}
        for name, digest in _digests(model).items():
            stored = _read_file(connection, digest)
            if stored is not None and not _unpacks_to(stored, model.files[name]):
                intact[digest] = _packed(model, name)
        is_row_damaged = has_bundle(connection, model.id) and not _is_whole(connection, model.id)
    if not (intact or is_row_damaged):
        return False
    with database.write() as connection:
        lock_head(connection)
        for digest, packed in intact.items():
            allow_transfer(connection, len(packed))
            connection.execute(
                files.update().where(files.c.digest == digest).values(content=packed)
            )
        if is_row_damaged:
            connection.execute(bundle_files.delete().where(bundle_files.c.model == model.id))
            add_bundle(connection, model)
    return True


def read_files(connection: sa.Connection, model: str) -> dict[str, bytes]:
    """A bundle's files, by name."""
    manifest = _read_manifest(connection, model)
    query = sa.select(bundle_files.c.name, bundle_files.c.digest)
    rows = connection.execute(query.where(bundle_files.c.model == model)).all()
    stored = ((name, _read_file(connection, digest)) for name, digest in rows)
    with _reading():
        found = {name: zlib.decompress(packed) for name, packed in stored if packed is not None}
    if not rows and not _is_whole(connection, model):
        raise damaged("The stored model", "a file in its archive cannot be read")
    if not found or len(found) < len(rows):  # A prune may come between two reads.
        raise NotFound(
            f"The learned model {model} was pruned, along with the last decision that it made."
        )
    return {MANIFEST: manifest, **found}


def read_manifest(connection: sa.Connection, model: str) -> dict[str, Any]:
    """What a model's classes and features are. This stays when the model is pruned."""
    return upgrade_manifest(json.loads(_read_manifest(connection, model)))


def drop_files(connection: sa.Connection, model: str) -> None:
    """Delete the files that no other model shares. The head must be locked."""
    own = bundle_files.c.model == model
    digests = list(connection.scalars(sa.select(bundle_files.c.digest).where(own)))
    connection.execute(bundle_files.delete().where(own))
    is_shared = sa.exists().where(bundle_files.c.digest == files.c.digest)
    connection.execute(files.delete().where(files.c.digest.in_(digests), ~is_shared))


def _read_file(connection: sa.Connection, digest: str) -> bytes | None:
    """As it is stored, if it is."""
    slices = list[bytes]()
    while not slices or len(slices[-1]) == _SLICE:
        allow_transfer(connection, len(slices[-1]) if slices else 0)
        part = sa.func.substr(files.c.content, len(slices) * _SLICE + 1, _SLICE)
        if not (found := connection.execute(sa.select(part).where(files.c.digest == digest)).all()):
            return None
        slices.append(found[0][0] or b"")
    return b"".join(slices)


def _allow_packing(connection: sa.Connection, size: int) -> None:
    """Or the transaction would be ended as that of a frozen replica."""
    seconds = allow_transfer(connection, size)
    if size > _SLICE and connection.dialect.name == "postgresql":
        limit = round(1000 * max(seconds, 60))
        connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = {limit}")


def _digests(model: Model) -> dict[str, str]:
    return dict(json.loads(model.files[MANIFEST])["files"])


def _packed(model: Model, name: str) -> bytes:
    if (size := len(model.files[name])) > _LARGEST_FILE:
        raise TooLarge(
            f"The model's {name} has {size:,} bytes, and a database holds files of up to "
            f"{_LARGEST_FILE:,}. Fit it with a smaller encoder.",
            limit=_LARGEST_FILE,
        )
    return zlib.compress(model.files[name], 0 if name == ENCODER else 1)


def _unpacks_to(packed: bytes, data: bytes) -> bool:
    with suppress(zlib.error):
        return zlib.decompress(packed) == data
    return False


def _is_whole(connection: sa.Connection, model: str) -> bool:
    """A row of demur 0.1 that was damaged could not be split, and still holds every file."""
    with suppress(InvalidInput), _opened(connection, model) as archive:
        return archive.testzip() is None and archive.namelist() == [MANIFEST]
    return False


def _read_manifest(connection: sa.Connection, model: str) -> bytes:
    with _opened(connection, model) as archive:
        return archive.read(MANIFEST)


@contextmanager
def _opened(connection: sa.Connection, model: str) -> Iterator[zipfile.ZipFile]:
    content = connection.scalar(sa.select(bundles.c.content).where(bundles.c.id == model))
    if content is None:
        raise NotFound(f"This database has never served a model {model}.")
    with _reading(), zipfile.ZipFile(io.BytesIO(content)) as archive:
        yield archive


def _packed_manifest(model: Model) -> bytes:
    """As an archive, whose checksum shows any damage."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), model.files[MANIFEST])
    return buffer.getvalue()


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, ValueError, RuntimeError) as error:
        raise damaged("The stored model", f"its archive cannot be read ({error})") from error
