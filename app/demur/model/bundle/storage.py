"""Where a model's files are kept: in a folder, or packed into one archive for the database."""

import io
import os
import secrets
import shutil
import zipfile
import zlib
from itertools import filterfalse
from pathlib import Path

from demur.errors import InvalidInput
from demur.model.bundle.layout import is_bundle_file
from demur.model.bundle.manifest import damaged, parse_manifest, read_model
from demur.model.files import ENCODER, MANIFEST
from demur.model.model import Model
from demur.tables.cells import quote_all

ALSO_REPLACEABLE = {MANIFEST, ".DS_Store"}


def load_bundle(path: Path | str) -> Model:
    """The model in a folder, once its content has been checked against its id."""
    folder = Path(path)

    def read_file(name: str) -> bytes:
        try:
            return (folder / name).read_bytes()
        except FileNotFoundError:
            raise KeyError(name) from None

    try:
        if not folder.is_dir():
            cause = "it is not a folder" if folder.exists() else "it does not exist"
            raise InvalidInput(f"{folder} is not a model bundle: {cause}. `demur fit` writes one.")
        return read_model(read_file, str(folder))
    except OSError as error:
        raise InvalidInput(f"{folder} cannot be read: {error.strerror}.") from error


def save_bundle(model: Model, path: Path | str) -> None:
    """Write the model under another name and rename it, so that `path` is never half written."""
    check_destination(path)
    folder = Path(path).resolve()
    draft = folder.with_name(f".{folder.name}.{secrets.token_hex(4)}.new")
    try:
        draft.mkdir(parents=True)
        for name, data in model.files.items():
            with (draft / name).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        _move_into_place(draft, folder)
    except OSError as error:
        raise InvalidInput(f"The model cannot be written to {path}: {error.strerror}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def check_destination(path: Path | str) -> None:
    """Refuse a path where a bundle cannot go, or would replace anything but another bundle."""
    folder = Path(path).resolve()
    try:
        parent = next(parent for parent in (*folder.parents, folder) if parent.exists())
        if not (parent.is_dir() and os.access(parent, os.W_OK)):
            cause = f"{parent} is not a folder that can be written to"
        elif folder == Path.cwd() or os.path.ismount(folder):
            cause = "it is the working folder or a mount point, which cannot be replaced"
        elif (obstacle := _obstacle(folder)) is None:
            return
        else:
            cause = obstacle
    except OSError as error:
        cause = str(error.strerror)
    raise InvalidInput(f"The model cannot be written to {path}: {cause}. Name a new folder.")


def pack_bundle(model: Model) -> bytes:
    """The bundle as a zip archive of its files."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(model.files):
            # A bare ZipInfo has a fixed date, so that equal models give equal bytes.
            packing = zipfile.ZIP_STORED if name == ENCODER else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), model.files[name], packing, 1)
    return buffer.getvalue()


def unpack_bundle(data: bytes) -> Model:
    """The model that `pack_bundle` packed, checked as `load_bundle` checks it."""
    name = "The stored model"
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return read_model(archive.read, name)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise damaged(name, f"its archive cannot be read ({error})") from error


def _obstacle(folder: Path) -> str | None:
    if not folder.exists():
        return None
    if not folder.is_dir():
        return "it is a file"
    names = {entry.name for entry in folder.iterdir()}
    if names and not (MANIFEST in names and parse_manifest((folder / MANIFEST).read_bytes())):
        return "it holds files and is not a model bundle"
    if others := sorted(filterfalse(is_bundle_file, names - ALSO_REPLACEABLE)):
        return f"beside a model it holds {quote_all(others)}, which would be lost"
    return None


def _move_into_place(draft: Path, folder: Path) -> None:
    """No portable call replaces a full folder, so the earlier one steps aside first."""
    earlier = draft.with_suffix(".old")
    try:
        if folder.exists():
            folder.rename(earlier)
        draft.rename(folder)
    finally:
        if earlier.exists() and not folder.exists():
            earlier.rename(folder)
    shutil.rmtree(earlier, ignore_errors=True)
