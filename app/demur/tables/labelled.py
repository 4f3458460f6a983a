"""From a table of cells to labelled rows: features as numbers, classes and lots as indices."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from demur.arrays import Bools, Floats, Ints
from demur.errors import InvalidInput, TooLarge
from demur.tables.cells import parse_number, quote, quote_all
from demur.tables.columns import as_numbers, as_text, infer_kind, is_identifier
from demur.tables.reading import require_distinct
from demur.tables.schema import Feature, Kind, Schema

MAX_CLASSES = 1_000
MAX_FEATURES = 5_000
FIRST_ROW = 2  # As a spreadsheet counts: the header is row 1.
TABLE, CERTIFY_FILE = "the table", "the certify file"


@dataclass(frozen=True)
class LabelledRows:
    """The rows that have a class: the table's, then those of the certify file.

    x          (n, d) as `Schema.encode` gives them
    labels     (n,) indices into `classes`
    lots       (n,) the index of each row's lot, or None if rows are independent
    reserved   (n,) whether the row came from the certify file
    positions  (n,) each row's place in its own table, from 0
    """

    schema: Schema
    classes: tuple[str, ...]
    x: Floats
    labels: Ints
    lots: Ints | None
    reserved: Bools
    positions: Ints
    warnings: tuple[str, ...]

    def with_categories_of(self, rows: Ints) -> "LabelledRows":
        """Keep only the categories that these rows show, coded from the commonest down.

        The others become missing, which is what they will be when the model is served.
        """
        x, features = self.x.copy(), list(self.schema.features)
        for j, feature in enumerate(features):
            if feature.kind == "category":
                size = len(feature.categories)
                codes = np.nan_to_num(x[:, j], nan=size).astype(np.int64)
                counts = np.bincount(codes[rows], minlength=size + 1)[:size]
                kept = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
                recoded = np.full(size + 1, np.nan)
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


def label_rows(
    table: pd.DataFrame,
    target: str,
    *,
    ignore: Collection[str] = (),
    categories: Collection[str] = (),
    group: str | None = None,
    certify: pd.DataFrame | None = None,
) -> LabelledRows:
    """Type every column of `table`, and read `certify` in the same way."""
    warnings: list[str] = []
    roles = [target] if group is None else [target, group]
    if group == target:
        raise InvalidInput("--group must name the column of lots, not the target.")
    tables = {TABLE: _rows_with_class(table, target, TABLE, warnings)}
    _require_columns(tables[TABLE], [*roles, *ignore, *categories], TABLE)
    classes = _find_classes(as_text(tables[TABLE][target]))
    kinds = _find_features(tables[TABLE], {*roles, *ignore}, categories, warnings)
    if certify is not None:
        tables[CERTIFY_FILE] = _rows_with_class(certify, target, CERTIFY_FILE, warnings)
        _require_columns(tables[CERTIFY_FILE], [*roles, *kinds], CERTIFY_FILE)

    features, columns = zip(*(_read_feature(tables, *item) for item in kinds.items()), strict=True)
    headers = dict.fromkeys(name for part in tables.values() for name in part.columns)
    labels = _index_classes(_joined_text(tables, target), classes)
    return LabelledRows(
        schema=Schema(features, tuple(name for name in headers if name not in kinds)),
        classes=classes,
        x=np.column_stack(columns),
        labels=labels,
        lots=None if group is None else _index_lots(_joined_text(tables, group)),
        reserved=np.arange(len(labels)) >= len(tables[TABLE]),
        positions=np.concatenate([part.index.to_numpy() - FIRST_ROW for part in tables.values()]),
        warnings=tuple(warnings),
    )


def _rows_with_class(
    table: pd.DataFrame, target: str, name: str, warnings: list[str]
) -> pd.DataFrame:
    """The rows that have a class, indexed by their row number."""
    header = [str(column) for column in table.columns]
    require_distinct(header)
    table = table.set_axis(header, axis="columns").set_axis(np.arange(len(table)) + FIRST_ROW)
    _require_columns(table, [target], name)
    has_class = as_text(table[target]) != ""
    if not has_class.any():
        raise InvalidInput(f"No row of {name} has a class in column {quote(target)}.")
    if not has_class.all():
        warnings.append(
            f"Rows of {name} with no class were left out: {(~has_class).sum()}, "
            f"the first being row {has_class.idxmin()}."
        )
    return table[has_class]


def _require_columns(table: pd.DataFrame, names: Sequence[str], table_name: str) -> None:
    absent = [name for name in names if name not in table.columns]
    if absent:
        advice = " Cells must be separated by commas." if table.shape[1] == 1 else ""
        raise InvalidInput(
            f"There is no column {quote_all(absent)} in {table_name}. Its header names "
            f"{quote_all(list(table.columns), most=40)}.{advice}"
        )


def _find_classes(column: pd.Series) -> tuple[str, ...]:
    """The class names in order: by value if all are numbers, so that 10 follows 9."""
    names: list[str] = sorted(column.unique())
    if len(names) < 2:
        raise InvalidInput(
            f"Column {quote(column.name)} holds the one class {quote(names[0])}; a model needs two."
        )
    if len(names) > MAX_CLASSES:
        raise TooLarge(
            f"Column {quote(column.name)} has {len(names):,} different values, and a model holds "
            f"up to {MAX_CLASSES:,} classes. Check that --target names the column of classes."
        )
    values = np.array([parse_number(name) for name in names], dtype=np.float64)
    if np.isnan(values).any():
        return tuple(names)
    return tuple(names[k] for k in np.argsort(values, kind="stable"))


def _find_features(
    table: pd.DataFrame, left_out: set[str], categories: Collection[str], warnings: list[str]
) -> dict[str, Kind]:
    names = [name for name in table.columns if name not in left_out]
    if len(names) > MAX_FEATURES:
        raise TooLarge(
            f"The table has {len(names):,} features, and a model holds up to {MAX_FEATURES:,}."
        )
    kinds: dict[str, Kind] = {}
    for name in names:
        kind = "category" if name in categories else infer_kind(table[name])
        if name not in categories and is_identifier(table[name], kind):
            warnings.append(
                f"Column {quote(name)} was left out: nearly every row has a value of its own, "
                "as an identifier does."
            )
        else:
            kinds[name] = kind
    if not kinds:
        raise InvalidInput(" ".join(["The table has no column to learn from.", *warnings]))
    return kinds


def _read_feature(tables: dict[str, pd.DataFrame], name: str, kind: Kind) -> tuple[Feature, Floats]:
    if kind == "number":
        parts = [as_numbers(table[name], table_name) for table_name, table in tables.items()]
        return Feature(name, kind), np.concatenate(parts)
    text = _joined_text(tables, name)
    feature = Feature(name, kind, tuple(sorted(set(text) - {""})))
    return feature, np.array([feature.codes.get(cell, np.nan) for cell in text])


def _joined_text(tables: dict[str, pd.DataFrame], name: str) -> pd.Series:
    joined: pd.Series = pd.concat([as_text(table[name]) for table in tables.values()])
    return joined


def _index_classes(column: pd.Series, classes: tuple[str, ...]) -> Ints:
    labels = pd.Index(classes).get_indexer(pd.Index(column)).astype(np.int64)
    if (labels < 0).any():
        raise InvalidInput(
            f"The certify file has classes that the table lacks: "
            f"{quote_all(sorted(set(column[labels < 0])))}. Add rows of them to the table."
        )
    return labels


def _index_lots(column: pd.Series) -> Ints:
    if (column == "").any():
        raise InvalidInput(
            f"Column {quote(column.name)} gives no lot in row {(column == '').idxmax()} "
            "(the header is row 1). With --group every row needs one."
        )
    return pd.factorize(column)[0].astype(np.int64)
