"""Encodes the rows of several requests as one batch. An invalid request fails alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap

import orjson

from demur.deciding.batch import Batch
from demur.errors import DemurError, InvalidInput, ModelMismatch, TooLarge
from demur.model.model import Model
from demur.service.predict.pictures import with_sight
from demur.service.predict.requests import DecisionRequest, Item
from demur.tables.schema.features import EncodedRow, Schema

_BYTES_A_FEATURE = 100


@dataclass(frozen=True)
class Encoded:
    """The rows of the valid requests.

    items   for each row, what was sent, with the features of its picture and its segments
    places  for each request, its rows, or why it has none
    """

    batch: Batch
    items: list[Item]
    places: list[range | DemurError]


def encode_requests(model: Model, requests: Sequence[DecisionRequest], most_bytes: int) -> Encoded:
    """`most_bytes` limits the values in a row that the model ignores."""
    completes = bool(model.vision or model.schema.segments)
    if not completes and (encoded := _all_at_once(model, requests)):
        return encoded
    items: list[Item] = []
    rows: list[EncodedRow] = []
    places: list[range | DemurError] = []
    for request in requests:
        start = len(rows)
        try:
            for item in request.items:
                if completes:
                    item = _completed(model, item)
                rows.append(_encode(model, item, most_bytes))
                items.append(item)
        except DemurError as error:
            places.append(request.locate(error, len(rows) - start))
            del items[start:], rows[start:]
        else:
            places.append(range(start, len(rows)))
    contexts, refs = [item.context for item in items], [item.ref for item in items]
    return Encoded(Batch.of(model.schema, rows, contexts, ref=refs), items, places)


def _all_at_once(model: Model, requests: Sequence[DecisionRequest]) -> Encoded | None:
    """None unless every row is plain numbers, and none is for another model."""
    items = [item for request in requests for item in request.items]
    x = model.schema.encode_numbers([item.features for item in items])
    if x is None or not {item.model for item in items} <= {None, model.id}:
        return None
    contexts, refs = [item.context for item in items], [item.ref for item in items]
    ends = accumulate((len(request.items) for request in requests), initial=0)
    batch = Batch(x, [[] for _ in items], contexts, {"ref": refs})
    return Encoded(batch, items, list(starmap(range, pairwise(ends))))


def _completed(model: Model, item: Item) -> Item:
    """With the features of its picture, and with its segments in both places."""
    if model.vision:
        item = with_sight(model, item)
    if not model.schema.segments:
        return item
    features, context = model.schema.with_segments(item.features, item.context)
    return item._replace(features=features, context=context)


def _encode(model: Model, item: Item, most_bytes: int) -> EncodedRow:
    if item.model is not None and item.model != model.id:
        raise ModelMismatch(
            f"The request is for the model {item.model[:64]!r}, but {model.id} is active.",
            field="model",
            model=model.id,
        )
    if (row := model.schema.encode_plain(item.features)) is not None:
        return row, []
    _limit_size(model.schema, item.features, most_bytes)
    return model.schema.encode(item.features)


def _limit_size(schema: Schema, features: object, most: int) -> None:
    """A row is logged whole. Each of the model's own features has room beside the limit."""
    try:
        size = len(orjson.dumps(features))
    except orjson.JSONEncodeError:  # It came from JSON, so only its depth can be at fault.
        raise InvalidInput(
            "`features` is nested too deeply. A value is a number, text or null.", field="features"
        ) from None
    room = (len(name.encode()) + _BYTES_A_FEATURE for name in schema.names)
    if size > most and size > most + sum(room):
        raise TooLarge(
            f"`features` takes {size:,} bytes, and the limit for ignored values and long texts is "
            f"{most:,} a row (DEMUR_MAX_IGNORED_BYTES). Send an id of such data in its place.",
            field="features",
            limit=most,
        )
