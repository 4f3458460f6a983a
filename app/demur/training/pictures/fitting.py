"""From pictures to a model: encode, split, describe, and then fit as on any table."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from demur.errors import InvalidInput
from demur.messages import Caveat, option
from demur.model.evidence import Evidence
from demur.model.files import DESCRIBER, ENCODER, GALLERY, dump_fields
from demur.model.model import Model
from demur.pictures.depth import Scales, fit_scales
from demur.pictures.describer import PREFIX
from demur.pictures.encoder import has_gpu, require_runtime
from demur.pictures.folders import paths_in
from demur.tables.cells import Values, quote, quote_all
from demur.tables.labelled.rows import PICTURE_STAND_IN, LabelledTable
from demur.tables.reading.frames import number_rows
from demur.tables.reading.header import find_columns
from demur.tables.schema.features import Feature
from demur.training.fitting import fit_rows, require_torch
from demur.training.options import FitOptions, PictureOptions, Progress, no_progress
from demur.training.pictures.cache import Encodings, cache_folder, extent_of
from demur.training.pictures.copies import Groups, group_copies
from demur.training.pictures.describing import fit_describer
from demur.training.pictures.encoders import load_encoder
from demur.training.pictures.gallery import draw_gallery
from demur.training.preparation import split_labelled, type_rows
from demur.training.splits.splitting import Split

_COPIES_MISSED = Caveat(
    "Some parts were shot more than once. They were known only by their pixels, and any that were "
    "missed make limits promise too much. Give --group a column that names the part."
)


@dataclass(frozen=True)
class PictureTable:
    """Rows whose `column` names files, from the folder `home`."""

    table: pd.DataFrame
    column: str
    home: Path
    notices: list[str]


def fit_pictures(
    source: PictureTable,
    target: str,
    options: FitOptions,
    pictures: PictureOptions,
    *,
    certify: PictureTable | None = None,
    progress: Progress | None = None,
) -> Model:
    if options.scores:
        raise InvalidInput(option("scores") + " takes a table of probabilities, and no pictures.")
    require_runtime()
    require_torch()
    report = progress or no_progress
    rows, paths, column = _read_rows(source, certify, target, options)
    good = _good_class(rows, pictures.good)

    report("encoder", 0.0)
    encoder = load_encoder(pictures, cache_folder())
    gpu = options.device != "cpu" and has_gpu()
    report("encoder", 1.0)

    def encode(scales: Scales) -> tuple[Encodings, list[str]]:
        encodings = Encodings(encoder.onnx, pictures.image_size, scales, cache_folder(), gpu=gpu)
        keys = []
        for path in paths:
            keys.append(encodings.add(path))
            report("pictures", len(keys) / len(paths))
        return encodings, keys

    extents = list(map(extent_of, paths))
    encodings, keys = encode(fit_scales(extents))
    wholes = np.array([encodings.read(key).whole for key in keys])
    groups = group_copies(wholes, lambda row: encodings.sketch(keys[row]))
    rows.x[:, -1] = pd.factorize(np.array(keys))[0]
    split, notices = _split(rows, groups, options), list[str]()
    # The split needed encodings, but the certify pictures have no say in the scale.
    if (scales := fit_scales(extents[row] for row in split.fitted)) != encodings.scales:
        encodings, keys = encode(scales)
    good_rows = split.train[rows.labels[split.train] == good]
    describer, x = fit_describer(
        lambda row: encodings.read(keys[row]),
        groups.alike if rows.lots is None else rows.lots,
        split.train,
        good_rows,
        options.seed,
        partial(report, "patches"),
    )
    added = tuple(Feature(f"{PREFIX}{j}", "number") for j in range(x.shape[1]))
    schema = replace(
        rows.schema, features=rows.schema.features[:-1] + added, from_picture=len(added)
    )
    rows = replace(rows, schema=schema, x=np.column_stack([rows.x[:, :-1], x]))
    if len(set(groups.parts)) < len(paths) and rows.lots is None:
        notices.append(_COPIES_MISSED)
    if options.device.startswith("cuda") and not gpu:
        notices.append("The encoder ran on the CPU. For a GPU, install onnxruntime-gpu.")

    def files(evidence: Evidence) -> dict[str, bytes]:
        gallery = draw_gallery(paths, scales, rows, split, evidence)
        return {ENCODER: encoder.onnx, DESCRIBER: dump_fields(describer), GALLERY: gallery}

    height, width = encodings.encoder.height, encodings.encoder.width
    facts = {
        "encoder": encoder.name,
        "revision": encoder.revision,
        "size": height if height == width else pictures.image_size,
        "scales": scales,
        "good": rows.classes[good],
        "column": column,
    }
    notices = [*source.notices, *(certify.notices if certify else ()), *encoder.notices, *notices]
    return fit_rows(rows, split, options, notices, report, {"pictures": facts}, files)


def _read_rows(
    source: PictureTable, certify: PictureTable | None, target: str, options: FitOptions
) -> tuple[LabelledTable, list[Path], str]:
    """The rows that have a class, with the stand-in as their last feature, and their files."""
    sources = [source, certify] if certify else [source]
    tables = [number_rows(each.table) for each in sources]
    [column] = find_columns(list(tables[0].columns), [source.column], "the table")
    if taken := [name for name in tables[0].columns if name.startswith(PREFIX)]:
        raise InvalidInput(f"The names {quote_all(taken)} are kept for the picture's own features.")
    marked = [each.assign(**{PICTURE_STAND_IN: np.arange(len(each))}) for each in tables]
    options = replace(
        options, ignore=(*options.ignore, column), numbers=(*options.numbers, PICTURE_STAND_IN)
    )
    rows = type_rows(marked[0], target, options, certify=marked[1] if certify else None)
    paths = []
    for is_reserved, (each, table) in enumerate(zip(sources, tables, strict=True)):
        [named] = find_columns(list(table.columns), [column], "the certify file")
        paths += paths_in(
            table[named].iloc[rows.positions[rows.reserved == is_reserved]], each.home
        )
    return rows, paths, column


def _good_class(rows: LabelledTable, name: str | None) -> int:
    if name is None:
        return int(np.bincount(rows.labels).argmax())
    if (found := Values(rows.classes).find(name)) is None:
        known = quote_all(list(rows.classes))
        raise InvalidInput(option("good") + f" must be one of {known}, not {quote(name)}.")
    return rows.classes.index(found)


def _split(rows: LabelledTable, groups: Groups, options: FitOptions) -> Split:
    """Look-alikes share a split, unless the lots are named. A held-out part counts once."""
    alike, parts = groups
    has_sisters = rows.lots is None and len(set(alike)) < len(set(parts))
    lots = alike if has_sisters else rows.lots
    return split_labelled(replace(rows, lots=lots, parts=parts), options)
