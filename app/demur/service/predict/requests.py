"""Requests for decisions, checked as far as they can be without a model.

These checks are written out, since pydantic would take a third of the time of a prediction. A
test holds them to the schema in the OpenAPI document.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from demur.body_limits import MAX_VALUES
from demur.errors import DemurError, InvalidInput, TooLarge
from demur.ledger.callers.receipts import IdempotencyKey
from demur.settings import Settings
from demur.tables.cells import read_flag
from demur.tables.reading.notices import Notices
from demur.tables.reading.options import DEFAULTS, ReadOptions
from demur.tables.schema.context import Context, context_columns, read_context
from demur.tables.schema.features import Schema

if TYPE_CHECKING:
    from demur.model.vision import Sight

_FIELDS = frozenset({"features", "ref", "model", "context", "image", "reworked"})
_NO_FEATURES = Schema(())
_BESIDE_FEATURES = 100


class CheckedPicture(NamedTuple):
    """A picture that can be read, with what the active model saw in it, if that looks at any."""

    content: bytes
    media_type: str
    sight: "Sight | None"


class Item(NamedTuple):
    """One row to decide. Its `image`, in base64 or not, becomes `picture` once it is checked."""

    features: dict[str, Any] | list[Any]
    ref: str | None = None
    model: str | None = None
    context: Context | None = None
    image: bytes | str | None = None
    picture: CheckedPicture | None = None
    reworked: bool = False


class DecisionRequest(NamedTuple):
    """The rows of one request. They are decided under one revision, all or none.

    `row_numbers` are those of a table's items, as a spreadsheet counts them. Without
    `names_parts`, their refs name the request and not a part.
    """

    items: Sequence[Item]
    form: Literal["single", "batch"]
    explain: bool = False
    idempotency_key: IdempotencyKey | None = None
    row_numbers: Sequence[int] = ()
    names_parts: bool = True

    def locate(self, error: DemurError, index: int) -> DemurError:
        return error if self.form == "single" else locate(error, "items", index, self.row_numbers)


class TableRows(NamedTuple):
    """A body that is a table. `numbers` are the rows' own, as a spreadsheet counts them."""

    names: list[str]
    cells: list[list[str]]
    numbers: list[int]
    notices: Notices


def single_request(
    document: Any,
    settings: Settings,
    *,
    explain: bool = False,
    idempotency_key: IdempotencyKey | None = None,
) -> DecisionRequest:
    """The body of POST /predict."""
    return DecisionRequest((_item(document, settings),), "single", explain, idempotency_key)


def batch_request(document: Any, settings: Settings, *, explain: bool = False) -> DecisionRequest:
    """The JSON body of POST /predict/batch."""
    if not isinstance(document, dict) or not isinstance(document.get("items"), list):
        raise InvalidInput(
            'Send {"items": [{"features": ...}, ...]}, or a table as text/csv.', field="items"
        )
    if len(document) > 1:
        unknown = next(name for name in document if name != "items")
        raise InvalidInput(f"A batch has only `items`, and no {unknown!r}.", field=unknown)
    limit_rows(len(document["items"]), settings)
    return DecisionRequest(_items(document["items"], settings), "batch", explain)


def table_request(
    content: bytes,
    schema: Schema,
    settings: Settings,
    options: ReadOptions = DEFAULTS,
    *,
    explain: bool = False,
) -> tuple[DecisionRequest, dict[str, Any]]:
    """A table with a header, and what its answer holds beside the decisions.

    The columns `ref`, `reworked` and `context.NAME` give those fields, unless they are features.
    """
    names, rows, numbers, notices = read_rows(content, settings, schema, options)
    has_refs = "ref" in names and "ref" not in schema.names
    has_flags = "reworked" in names and "reworked" not in (*schema.names, *schema.ignored)
    skipped = notices.first_skipped
    if skipped and numbers and skipped < numbers[-1] and notices.all_plausible and not has_refs:
        # The caller may count such a row as a part, and give each part the next one's decision.
        raise InvalidInput(
            f"Row {skipped} of the table holds limits or statistics, but could pass for a part. "
            "Leaving it out would shift the decisions of the rows below it. Delete such rows, or "
            "name the column of ids `ref` and match the decisions by it.",
            field="body",
        )
    documents, columns = [], context_columns(names, {*schema.names, *schema.ignored})
    for cells in rows:
        features = dict(zip(names, cells, strict=True))
        ref = (features.pop("ref") or None) if has_refs else None
        context = {name: features.pop(each) for name, each in columns.items()} if columns else None
        documents.append({"features": features, "ref": ref, "context": context})
        if has_flags:
            documents[-1]["reworked"] = read_flag(features.pop("reworked") or None)
    items = _items(documents, settings, numbers)
    request = DecisionRequest(items, "batch", explain, row_numbers=numbers)
    messages = notices.messages()
    if numbers and numbers[-1] - numbers[0] >= len(numbers):
        messages.append("Not every row has a decision. Match them by `rows` or `ref`.")
    return request, {"rows": numbers, "notices": messages} if messages else {}


def read_rows(
    content: bytes,
    settings: Settings,
    schema: Schema = _NO_FEATURES,
    options: ReadOptions = DEFAULTS,
) -> TableRows:
    """The header and the cells of a body that is a table, within the limits of a batch."""
    from demur.tables.reading.reader import read_chunks  # pandas is loaded by the first table.

    _limit_text(content, settings, schema)
    notices = Notices()
    try:
        [table] = read_chunks(content, options, schema=schema, rows=None, notices=notices)
    except DemurError as error:
        raise type(error)(error.message, **error.facts, field="body") from None
    limit_rows(len(table), settings)
    names, cells = list(map(str, table.columns)), table.to_numpy(dtype=object).tolist()
    return TableRows(names, cells, table.index.tolist(), notices)


def locate(error: DemurError, listed: str, index: int, row_numbers: Sequence[int]) -> DemurError:
    """An error in one of the `items` or `outcomes`, with its place in the request added."""
    field = error.facts.get("field", "body")
    path = f"{listed}.{index}" if field == "body" else f"{listed}.{index}.{field}"
    place = f"{listed[:-1].title()} {index}"
    if row_numbers:
        place = f"Row {row_numbers[index]} of the table"
    return type(error)(f"{place}: " + error.message, **{**error.facts, "field": path})


def limit_rows(count: int, settings: Settings, field: str = "items") -> None:
    if count > settings.max_batch_rows:
        raise TooLarge(
            f"The batch has {count:,} rows, and the limit is {settings.max_batch_rows:,} "
            "(DEMUR_MAX_BATCH_ROWS). Send smaller batches.",
            field=field,
            limit=settings.max_batch_rows,
        )


def _limit_text(content: bytes, settings: Settings, schema: Schema) -> None:
    """Refuse, without parsing it, a table that is far too long. Parsing is slow."""
    lines = max(content.count(b"\n"), content.count(b"\r"))
    if lines > 2 * settings.max_batch_rows + 100:  # Some may be blank, or inside a quoted cell.
        limit_rows(lines - 1, settings)
    most = 4 * most_values(settings, schema)  # A sheet may have columns that are empty or unused.
    if max(map(content.count, b"\t;|,")) > most:
        raise TooLarge(f"The table has over {most:,} cells.", field="body", limit=most)


def _items(documents: list[Any], settings: Settings, row_numbers: Sequence[int] = ()) -> list[Item]:
    items = []
    for index, document in enumerate(documents):
        try:
            items.append(_item(document, settings))
        except DemurError as error:
            raise locate(error, "items", index, row_numbers) from None
    return items


def _item(document: Any, settings: Settings) -> Item:
    if not isinstance(document, dict):
        raise InvalidInput('A request is an object, such as {"features": {...}}.', field="body")
    features = document.get("features")
    if len(document) == 1 and isinstance(features, (dict, list)):
        return Item(features)
    ref, model = document.get("ref"), document.get("model")
    if (image := document.get("image")) is not None:
        if not isinstance(image, str | bytes):
            raise InvalidInput("`image` must be a picture's bytes in base64.", field="image")
        features = {} if features is None else features
    if not isinstance(features, dict | list):
        raise InvalidInput(
            "`features` must be an object of values by name, or a list in the model's column "
            "order. GET /model has an example.",
            field="features",
        )
    if not document.keys() <= _FIELDS:
        unknown = next(name for name in document if name not in _FIELDS)
        raise InvalidInput(
            "A request has `features`, `ref`, `reworked`, `context`, `image` and `model`, "
            f"and no {unknown!r}.",
            field=unknown,
        )
    if model is not None and not isinstance(model, str):
        raise InvalidInput("`model` must be a model's id, as text.", field="model")
    if (context := document.get("context")) is not None:
        context = read_context(context)
    ref = None if ref is None else _ref(ref, settings.max_ref_length)
    reworked = document.get("reworked")
    if not isinstance(reworked, bool | None):
        raise InvalidInput("`reworked` must be true or false.", field="reworked")
    return Item(features, ref, model, context, image, reworked=bool(reworked))


def _ref(ref: Any, limit: int) -> str:
    if type(ref) is int:
        ref = str(ref)
    if not isinstance(ref, str):
        raise InvalidInput("`ref` must be text or a whole number.", field="ref")
    if len(ref) > limit:
        raise InvalidInput(
            f"`ref` has {len(ref):,} characters, and the limit is {limit} (DEMUR_MAX_REF_LENGTH).",
            field="ref",
        )
    if "\0" in ref:  # PostgreSQL would refuse it, and with it every row of the shared commit.
        raise InvalidInput("`ref` cannot hold the character \\u0000.", field="ref")
    return ref


def most_values(settings: Settings, schema: Schema = _NO_FEATURES) -> int:
    """How many values a body of rows may hold: a full batch, with its refs and its contexts."""
    width = len(schema.features) + len(schema.ignored) + _BESIDE_FEATURES
    return max(MAX_VALUES, settings.max_batch_rows * width)
