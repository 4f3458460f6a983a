"""Finds the pictures in a folder, or those that a table names."""

from pathlib import Path

import pandas as pd
from PIL import Image

from demur.errors import DemurError, InvalidInput
from demur.pictures.decoding import SUFFIXES, read_picture
from demur.settings import Settings
from demur.tables.cells import quote, quote_all
from demur.tables.columns import as_text

FILE, LABEL = "file", "label"


def list_pictures(folder: Path) -> tuple[list[Path], list[str]]:
    """All below the folder, by name, and a notice of the other files. Hidden ones do not count."""
    found, strays = list[Path](), list[Path]()
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and not any(each.startswith((".", "__MACOSX")) for each in name.parts):
            (found if path.suffix.lower() in SUFFIXES else strays).append(name)
    if not found:
        raise InvalidInput(f"The folder {folder} holds no JPEG, PNG, BMP, TIFF or WebP file.")
    return found, _skipped("Files that are no pictures", strays)


def folder_table(folder: Path, target: str | None) -> tuple[pd.DataFrame, list[str]]:
    """A row for each picture. With a `target`, that column holds the name of its top folder."""
    found, notices = list_pictures(folder)
    if target is None:
        return pd.DataFrame({FILE: [each.as_posix() for each in found]}), notices
    notices += _skipped(
        "Pictures in no class's folder", [each for each in found if len(each.parts) < 2]
    )
    rows = [(each.as_posix(), each.parts[0]) for each in found if len(each.parts) > 1]
    if not rows:
        raise InvalidInput(f"{folder} must hold a folder for each class, such as ok and crack.")
    return pd.DataFrame(rows, columns=[FILE, target]), notices


def paths_in(column: pd.Series, home: Path) -> list[Path]:
    """A relative path starts from `home`. It may be spelt as on Windows."""
    paths = []
    for row, text in as_text(column).items():
        path = home / text
        path = path if path.is_file() else home / text.replace("\\", "/")
        if not (text and path.is_file()):
            fault = f"{quote(text)}, and there is no file {path}" if text else "no picture"
            raise InvalidInput(f"Column {quote(column.name)}, row {row}, names {fault}.")
        paths.append(path)
    return paths


def open_picture(path: Path) -> Image.Image:
    """Under the limits that the service has."""
    settings = Settings.load()
    try:
        content = path.read_bytes()
        return read_picture(content, settings.max_image_bytes, settings.max_image_pixels).pixels
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    except DemurError as error:
        raise type(error)(f"{path}: " + error.message) from None


def _skipped(what: str, names: list[Path]) -> list[str]:
    shown = quote_all([each.as_posix() for each in names])
    return [f"{what} were skipped ({len(names):,}): {shown}."] if names else []
