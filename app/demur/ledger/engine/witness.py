"""Two hidden files beside an SQLite database, which know what no copy of it can.

One counts the database's writes, so an older copy is behind it, even if that was written in place.
The other is never touched again. No program can set a file's ctime, so a copy of the whole folder
has another.
"""

import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from demur.errors import StorageUnavailable

_BYTES = 8


class Witness:
    def __init__(self, database: Path) -> None:
        self._database = database
        self._count_path = database.with_name(f".{database.name}-writes")
        self._seal = database.with_name(f".{database.name}-seal")
        self._count: mmap.mmap | None = None  # Mapped, so that a commit costs no system call more.

    def writes(self) -> int:
        return int.from_bytes(self._mapped())

    def note(self, writes: int) -> None:
        """Call it after the commit. A power cut may then leave it behind, but never ahead."""
        if writes > self.writes():
            self._mapped()[:] = writes.to_bytes(_BYTES)

    def knows(self, ledger: str) -> bool:
        with _file_errors():
            return self._seal.exists() and self._seal.read_bytes() == ledger.encode()

    def home(self, ledger: str) -> list[int]:
        """What a restart or a renamed folder keeps, and a copy does not."""
        if not self.knows(ledger):
            self._write(self._seal, ledger.encode())
        return [self._database.stat().st_ino, self._seal.stat().st_ctime_ns]

    def open(self) -> None:
        """Call it with the database locked, so that two processes do not both make the count."""
        self._mapped()

    def close(self) -> None:
        if self._count is not None:
            self._count.close()
            self._count = None

    def _mapped(self) -> mmap.mmap:
        if self._count is None:
            if not self._count_path.exists() or self._count_path.stat().st_size < _BYTES:
                self._write(self._count_path, bytes(_BYTES))
            with _file_errors(), self._count_path.open("r+b") as file:
                self._count = mmap.mmap(file.fileno(), _BYTES)
        return self._count

    def _write(self, path: Path, content: bytes) -> None:
        """Whoever may use the database may use these, as with SQLite's own files."""
        with _file_errors(), path.open("wb") as file:
            like = self._database.stat()
            file.write(content)
            file.flush()
            with suppress(OSError):  # Not every disk has owners.
                path.chmod(like.st_mode & 0o777)
                if sys.platform != "win32":
                    os.chown(path, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)
            os.fsync(file.fileno())


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageUnavailable(
            f"A file beside the database cannot be used: {error}. Give it the database's owner."
        ) from error
