"""Decides the rows of a table as the service would, with no database."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from pandas.api.types import is_float_dtype, is_signed_integer_dtype

from demur.arrays import Floats
from demur.deciding.batch import Batch
from demur.deciding.decisions import decide_batch
from demur.deciding.fields import decision_layout
from demur.deciding.holds import NO_POLICY, apply_holds
from demur.deciding.retests import Retests
from demur.deciding.stuck import GaugeWatch
from demur.errors import InvalidInput
from demur.model.model import Model
from demur.rules.policy.policy import Policy
from demur.rules.rule.rule import Rule
from demur.tables.cells import Names
from demur.tables.reading.reader import CHUNK_ROWS
from demur.tables.schema.columns import as_text
from demur.tables.schema.context import Context, context_columns, read_context
from demur.tables.schema.encoding import encode_table
from demur.tables.writing import Layout, Row, Type

CHUNK_CELLS = 2**18


def chunk_rows(model: Model) -> int:
    """How many rows to read at a time, so that a wide model takes no more memory."""
    return min(CHUNK_ROWS, CHUNK_CELLS // (len(model.schema.features) + len(model.classes)))


class TableDecider:
    """Decides the chunks of one table, which was read with the model's schema.

    Each decision starts with the row's number in the source, its `ref`, and the columns that are
    no features. Any of those whose name a decision uses is called input.NAME. The rows are taken
    to be in the order of time. With no `policy`, nobody has stated one.
    """

    def __init__(
        self, model: Model, rule: Rule, first: pd.DataFrame, policy: Policy | None
    ) -> None:
        self._model, self._rule, self._policy = model, rule, policy
        self._watch, self._retests = GaugeWatch(model), Retests(model.classes, noun="row")
        own = decision_layout(model.classes)
        features = set(model.schema.names)
        others = [name for name in first.columns if name not in features]
        self._has_refs = "ref" in others
        self._context = context_columns(others, model.schema.ignored)
        found = {name: Names(first.columns).find(name) for name in model.schema.segments.values}
        self._segments = {name: column for name, column in found.items() if column}
        self._carried = _free_names([name for name in others if name != "ref"], {"row", *own})
        types = {new: _type_of(first[old]) for old, new in self._carried.items()}
        self.layout: Layout = {"row": "whole", "ref": "text", **types, **own}

    def decide(self, chunk: pd.DataFrame) -> list[Row]:
        if chunk.empty:
            return []
        x, warnings = encode_table(chunk, self._model.schema)
        carried = {
            "row": chunk.index.tolist(),
            "ref": _values(chunk["ref"], "text") if self._has_refs else [None] * len(chunk),
            **{new: _values(chunk[old], self.layout[new]) for old, new in self._carried.items()},
        }
        batch = Batch(x, warnings, self._contexts(chunk), carried)
        decisions = decide_batch(self._model, self._rule, batch).documents()
        self._hold(x, decisions)
        return decisions

    def _hold(self, x: Floats, decisions: list[Row]) -> None:
        policy, keys = self._policy, self._watch.keys(x)
        stuck = self._watch.find(keys, policy.may_repeat if policy else ())
        apply_holds(
            decisions, [] if policy else [NO_POLICY], {row: stuck[row].hold for row in stuck}
        )
        self._watch.remember(keys)
        for decision in decisions if policy and policy.retest == "hold" else ():
            if ref := (decision["ref"] or "").strip():
                self._retests.check(ref, decision["row"], decision)
                self._retests.forget_if_shipped(ref)

    def _contexts(self, chunk: pd.DataFrame) -> list[Context | None]:
        segments = self._model.schema.segments
        if not (self._context or segments):
            return [None] * len(chunk)
        logged = {name: _cells(chunk[column]) for name, column in self._context.items()}
        own = {name: _cells(chunk[column]) for name, column in self._segments.items()}
        contexts = []
        for row, number in enumerate(chunk.index):
            given, features = ({k: cells[row] for k, cells in e.items()} for e in (logged, own))
            try:
                contexts.append(segments.located(read_context(given), features))
            except InvalidInput as error:
                raise InvalidInput(f"Row {number}: {error.message}", **error.facts) from None
        return contexts


def _free_names(names: list[str], taken: Iterable[str]) -> dict[str, str]:
    """An earlier output may be the input, so input.NAME may be taken as well."""
    reserved, used = set(taken), set(names)
    free: dict[str, str] = {}
    for name in names:
        new = name
        while new.partition(".")[0] in reserved or (new != name and new in used):
            new = f"input.{new}"
        used.add(free.setdefault(name, new))
    return free


def _type_of(column: pd.Series) -> Type:
    if is_float_dtype(column):
        return "number"
    return "whole" if is_signed_integer_dtype(column) else "text"


def _values(column: pd.Series, kind: object) -> list[Any]:
    if kind == "text":
        return [cell or None for cell in as_text(column).tolist()]
    return _cells(column)


def _cells(column: pd.Series) -> list[Any]:
    return column.astype(object).where(column.notna(), None).tolist()
