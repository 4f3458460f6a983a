"""Fits whatever a user names: a table, a folder of pictures, or a table that names pictures."""

from pathlib import Path

import pandas as pd

from demur.errors import InvalidInput
from demur.messages import option
from demur.model.model import Model
from demur.tables.reading.options import DEFAULTS, ReadOptions
from demur.tables.reading.reader import notices_of, read_table
from demur.tables.schema.missing import MissingValues
from demur.training.options import FitOptions, PictureOptions, Progress

Data = pd.DataFrame | Path | str


def fit_data(
    data: Data,
    target: str | None,
    options: FitOptions,
    pictures: PictureOptions,
    *,
    certify: Data | None = None,
    reading: ReadOptions = DEFAULTS,
    progress: Progress | None = None,
) -> Model:
    """The training libraries are imported only once the input has been read."""
    is_folder = _is_folder(data)
    if is_folder and (pictures.image or options.group or options.segments):
        raise InvalidInput(
            "A folder has no columns. For "
            + option("group")
            + " or "
            + option("segment")
            + ", fit a table that names the files, and give that column as "
            + option("image")
            + "."
        )
    if target is None and not is_folder:
        raise InvalidInput("Give " + option("target") + ", the table's column of classes.")
    if certify is not None and _is_folder(certify) != is_folder:
        raise InvalidInput(
            option("certify") + " must be a folder if the pictures are, and else a table."
        )
    named = target or "label"

    def read(source: Data) -> pd.DataFrame:
        text = (*options.text_columns, *([pictures.image] if pictures.image else []))
        return read_table(
            source, reading, target=named, text=text, missing=MissingValues(options.missing)
        )

    if not (is_folder or pictures.image):
        if pictures != PictureOptions():
            raise InvalidInput(
                "The options for pictures need a folder, or " + option("image") + "."
            )
        table, reserved = read(data), None if certify is None else read(certify)
        from demur.training.fitting import fit_model

        return fit_model(table, named, options, certify=reserved, progress=progress)

    from demur.pictures.folders import FILE, folder_table
    from demur.training.pictures.fitting import PictureTable, fit_pictures

    def listed(source: Data) -> PictureTable:
        if pictures.image:
            home = Path() if isinstance(source, pd.DataFrame) else Path(source).parent
            table = read(source)
            return PictureTable(table, pictures.image, home, notices_of(table))
        known = [pictures.good] if pictures.good else []
        table, notices = folder_table(Path(str(source)), named, known)
        return PictureTable(table, FILE, Path(str(source)), notices)

    first, second = listed(data), None if certify is None else listed(certify)
    return fit_pictures(first, named, options, pictures, certify=second, progress=progress)


def _is_folder(data: Data) -> bool:
    return not isinstance(data, pd.DataFrame) and Path(data).is_dir()
