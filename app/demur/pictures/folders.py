"""Finds the pictures in a folder, or those that a table names."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from demur.errors import DemurError, InvalidInput
from demur.messages import option
from demur.pictures.decoding import SUFFIXES, Picture, read_picture
from demur.settings import Settings
from demur.tables.cells import Values, quote, quote_all
from demur.tables.schema.columns import as_text

FILE, LABEL = "file", "label"
_HIDDEN = ".", "__MACOSX"


def list_pictures(folder: Path) -> tuple[list[Path], list[str]]:
    """All below the folder, by name, and a notice of the other files. Hidden ones do not count."""
    found, strays = list[Path](), list[Path]()
    for path in _files_below(folder, ()):
        (found if path.suffix.lower() in SUFFIXES else strays).append(path.relative_to(folder))
    if not found:
        raise InvalidInput(f"The folder {folder} holds no JPEG, PNG, BMP, TIFF or WebP file.")
    return found, _skipped("Files that are no pictures", strays)


def folder_table(
    folder: Path, target: str | None, classes: Collection[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each picture. With a `target`, that column holds the name of its class's folder.

    Any `classes` that are known tell how deep those folders lie.
    """
    found, notices = list_pictures(folder)
    if target is None:
        return pd.DataFrame({FILE: [each.as_posix() for each in found]}), notices
    level = _level_of_classes(folder, [each.parent.parts for each in found], classes)
    placed = [each for each in found if len(each.parent.parts) > level]
    if not placed:
        raise InvalidInput(f"{folder} must hold a folder for each class, such as ok and crack.")
    notices += _skipped("Pictures in no class's folder", sorted(set(found) - set(placed)))
    filled = {each.parts[0] for each in found}
    empty = [each for each in _entries(folder) if each.is_dir() and each.name not in filled]
    notices += _skipped("Folders with no pictures", [Path(each.name) for each in empty])
    if level:
        pooled = sorted({Path(*each.parts[:level]).as_posix() for each in placed})
        notices.append(f"The classes are the folders within {quote_all(pooled)}, taken together.")
    rows = [(each.as_posix(), each.parts[level]) for each in placed]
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


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None


def open_picture(path: Path, settings: Settings | None = None) -> Picture:
    """Under the service's limits. Loading them takes milliseconds, so a loop gives `settings`."""
    settings, content = settings or Settings.load(), read_file(path)
    try:
        return read_picture(content, settings.max_image_bytes, settings.max_image_pixels)
    except DemurError as error:
        raise type(error)(f"{path}: " + error.message) from None


def _files_below(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Links are followed, but not back to a folder `above`. What cannot be seen is refused."""
    if (real := folder.resolve()) in above:
        return
    for path in _entries(folder):
        if path.is_dir():
            yield from _files_below(path, (*above, real))
        elif path.is_file():
            yield path
        elif path.is_symlink():
            raise InvalidInput(
                f"{path} links to {path.readlink()}, which is not there. Mend the link, mount its "
                "drive, or delete it."
            )


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(each for each in folder.iterdir() if not each.name.startswith(_HIDDEN))
    except OSError as error:
        raise InvalidInput(f"The folder {folder} cannot be read: {error.strerror}.") from None


def _level_of_classes(folder: Path, homes: list[tuple[str, ...]], classes: Collection[str]) -> int:
    """`homes` are the folders of each picture, from the top.

    train/ok and test/ok have the shape of ok/top and crack/top, so only a class can tell which
    level holds the classes.
    """
    levels = [
        {home[level] for home in homes if len(home) > level}
        for level in range(max(map(len, homes)))
    ]
    for level, names in enumerate(levels):
        if any(map(Values(names).find, classes)):
            return level
    for level, names in enumerate(levels[1:], start=1):
        deep = [home[: level + 1] for home in homes if len(home) > level]
        holders = Counter(home[-1] for home in set(deep))
        if len(names) > 1 and 2 * sum(holders[home[-1]] > 1 for home in deep) > len(homes):
            raise InvalidInput(
                f"The folders {quote_all(sorted(levels[0]))} in {folder} hold the same folders, "
                f"{quote_all(sorted(names))}, so either could be the classes. Name the class of "
                "good parts with " + option("good") + ", or give the folder that holds the classes."
            )
    return 0


def _skipped(what: str, names: list[Path]) -> list[str]:
    shown = quote_all([each.as_posix() for each in names])
    return [f"{what} were skipped ({len(names):,}): {shown}."] if names else []
