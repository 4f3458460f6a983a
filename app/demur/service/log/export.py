"""The log as a CSV table, made a page at a time."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

from demur.deciding.fields import UNCERTAINTIES
from demur.ledger.control.bundles import read_manifest
from demur.ledger.control.revisions import list_models
from demur.ledger.engine.database import Database
from demur.ledger.head import read_head
from demur.ledger.log.outcomes import Outcome, latest_outcomes
from demur.ledger.log.reading import read_decisions
from demur.ledger.log.search import (
    Filter,
    find_ids,
    ids_after,
    list_context_names,
    narrow,
    revisions_between,
)
from demur.model.model import Model
from demur.tables.cells import spreadsheet_cell
from demur.tables.exports.columns import (
    CHANCE,
    FIELDS,
    LEADING,
    OPTIONS,
    OUTCOME_COLUMNS,
    PROBABILITIES,
    REF_FIELDS,
    UNCERTAINTY,
    WARNINGS,
    feature_column,
    write_options,
)
from demur.tables.schema.context import PREFIX as CONTEXT

_PAGE_ROWS = 250
_CONTEXT_COLUMNS, _OTHER_NAMES = 100, "*"  # A caller may have used any number of names.
_OUTCOME_CELLS = attrgetter("truth", "inspector", "note", "new_class")


class _Columns:
    """The log's own columns, the context's, then the classes and features of some models."""

    def __init__(self, manifests: Iterable[Mapping[str, Any]], context: list[str]) -> None:
        shown = [name for name in context[:_CONTEXT_COLUMNS] if name != _OTHER_NAMES]
        self._context, self._has_others = dict.fromkeys(shown), shown != context
        self._classes: dict[str, None] = {}
        self._features: dict[str, None] = {}
        self._options: dict[str, str] = {}
        for manifest in manifests:
            self._options[manifest["id"]] = write_options(manifest)
            self._classes |= dict.fromkeys(manifest["classes"])
            self._features |= dict.fromkeys(each["name"] for each in manifest["features"])
            self._features |= dict.fromkeys(manifest["ignored"])

    def header(self) -> list[str]:
        names = [*LEADING, WARNINGS, *(UNCERTAINTY + score for score in UNCERTAINTIES)]
        names += [PROBABILITIES + name for name in self._classes]
        names += [CONTEXT + name for name in self._context]
        names += [CONTEXT + _OTHER_NAMES] * self._has_others
        return [*names, *map(feature_column, self._features), OPTIONS]

    def cells(
        self, answer: dict[str, Any], features: dict[str, Any], outcome: Outcome | None
    ) -> list[Any]:
        return [
            *map(answer.get, ("id", "at", *FIELDS)),
            *(_OUTCOME_CELLS(outcome) if outcome else [None] * len(OUTCOME_COLUMNS)),
            *map(answer.get, REF_FIELDS),
            answer[CHANCE],
            answer[WARNINGS],
            *map(answer["uncertainty"].get, UNCERTAINTIES),
            *map(answer["probabilities"].get, self._classes),
            *self._context_cells(answer["context"] or {}),
            *map(features.get, self._features),
            self._options.get(answer["model"]),
        ]

    def _context_cells(self, context: Mapping[str, str]) -> Iterator[object]:
        yield from map(context.get, self._context)
        if self._has_others:
            yield {name: context[name] for name in context if name not in self._context} or None


def export_csv(
    database: Database, at_hand: Model, after: int | None, wanted: Filter
) -> Iterator[bytes]:
    """The table, in chunks. A bad cursor is refused by this call, before anything has been sent."""
    with database.read() as connection:
        ids = narrow(connection, ids_after(read_head(connection), after), wanted)
        models = list_models(connection, *revisions_between(connection, ids))
        manifests = (read_manifest(connection, model) for model in models or [at_hand.id])
        columns = _Columns(manifests, list_context_names(connection, _CONTEXT_COLUMNS + 1))
    return _chunks(database, ids, wanted, columns)


def _chunks(database: Database, ids: range, wanted: Filter, columns: _Columns) -> Iterator[bytes]:
    yield _lines([columns.header()])
    while ids:
        with database.read() as connection:  # A slow reader must not keep a connection.
            found = find_ids(connection, ids, _PAGE_ROWS, wanted)
            rows = read_decisions(connection, found, "document", "features")
            outcomes = latest_outcomes(connection, found)
            # If a prune has overtaken the export, it breaks off rather than leave a hole.
            ids_after(read_head(connection), ids.start - 1)
        yield _lines(map(columns.cells, rows.document, rows.features, map(outcomes.get, found)))
        if len(found) < _PAGE_ROWS:
            return
        ids = range(found[-1] + 1, ids.stop)


def _lines(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(spreadsheet_cell, row) for row in rows)
    return text.getvalue().encode()
