"""Labelled rows: features as numbers, classes and lots as indices."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.tables.schema.features import UNSEEN, Schema

PICTURE_STAND_IN = "image.0"  # Until its features are known, one number stands for a picture.
TABLE, CERTIFY_FILE = "the table", "the certify file"


@dataclass(frozen=True)
class LabelledTable:
    """The rows that have a class: the table's, then those of the certify file.

    target     the column of classes, as the table spells it
    x          (n, d) as `Schema.encode` gives them
    labels     (n,) indices into `classes`
    lots       (n,) the index of each row's lot, or None if rows are independent
    reserved   (n,) whether the row came from the certify file
    positions  (n,) each row's place in its own table, from 0; `row_numbers` are for messages
    audited    (n,) in an export of decisions, the rows that were drawn at random, or else None
    segment    (n,) each row's code among the schema's segments, if it has any
    parts      (n,) one number for the rows that are known to show one part, if any are
    group      the column of lots
    time       the column of times, which the user has named if `is_time_stated`
    times      (n,) numbers that rise with time, NaN where it is not known
    kept_features  the columns that the user has said are features
    possible_lots  without `lots`, the rows as coded by each column that might give them
    """

    schema: Schema
    target: str
    classes: tuple[str, ...]
    x: Floats
    labels: Ints
    lots: Ints | None
    reserved: Bools
    positions: Ints
    row_numbers: Ints
    warnings: tuple[str, ...]
    audited: Bools | None = None
    segment: Ints | None = None
    parts: Ints | None = None
    group: str | None = None
    time: str | None = None
    is_time_stated: bool = False
    times: Floats | None = None
    kept_features: tuple[str, ...] = ()
    possible_lots: Mapping[str, Ints] = field(default_factory=dict)

    @property
    def own_columns(self) -> list[int]:
        """The places in `x` of the table's own columns, as against a picture's."""
        pictures = {PICTURE_STAND_IN, *self.schema.picture_names}
        return [j for j, name in enumerate(self.schema.names) if name not in pictures]

    def segment_of(self, rows: Ints) -> Ints | None:
        return None if self.segment is None else self.segment[rows]

    def with_categories_of(self, rows: Ints) -> "LabelledTable":
        """Keep only the categories that these rows show, coded from the commonest down.

        The others become `UNSEEN`, which is what they will be when the model is served.
        """
        x, features = self.x.copy(), list(self.schema.features)
        for j, feature in enumerate(features):
            if feature.kind == "category":
                size = len(feature.categories)
                codes = np.nan_to_num(x[:, j], nan=size).astype(np.int64)
                counts = np.bincount(codes[rows], minlength=size + 1)[:size]
                kept = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
                recoded = np.append(np.full(size, UNSEEN), np.nan)
                recoded[kept] = np.arange(len(kept))
                x[:, j] = recoded[codes]
                features[j] = replace(
                    feature, categories=tuple(feature.categories[k] for k in kept)
                )
        return replace(self, x=x, schema=replace(self.schema, features=tuple(features)))

    def digest(self) -> str:
        """SHA-256 of the values, so that one table has one hash however it was saved."""
        names = [self.classes, [(f.name, f.categories) for f in self.schema.features]]
        digest = hashlib.sha256(json.dumps(names).encode())
        digest.update(np.nan_to_num(self.x, nan=np.inf).astype("<f8").tobytes())
        digest.update(self.labels.astype("<i8").tobytes())
        return digest.hexdigest()
