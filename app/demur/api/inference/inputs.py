"""From an inference request's tensors to the rows of a batch."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from demur.api.inference.tensors import InferenceRequest, InputTensor, restore_categories, values_of
from demur.errors import InvalidInput, TooLarge
from demur.service.predict.requests import DecisionRequest, batch_request, limit_rows, most_values
from demur.settings import Settings
from demur.tables.cells import quote, quote_all
from demur.tables.schema.context import context_columns, read_context
from demur.tables.schema.features import Schema

FEATURES, REF, IMAGE, REWORKED = "features", "ref", "image", "reworked"


def decision_request(
    request: InferenceRequest,
    contents: Sequence[memoryview],
    schema: Schema,
    version: str | None,
    settings: Settings,
) -> DecisionRequest:
    """One tensor `features`, or one for each column; and beside either, `ref` and the context."""
    names = [tensor.name for tensor in request.inputs]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InvalidInput(f"More than one input is named {quote_all(repeated)}.")
    in_context = context_columns(names, {*schema.names, *schema.ignored})
    # An input with one of these names is that field of each row, if the model has no such column.
    has_refs = REF in names and REF not in schema.names
    has_images = (
        IMAGE in names
        and IMAGE not in schema.names
        and (IMAGE not in schema.ignored or bool(schema.from_picture))
    )
    has_flags = REWORKED in names and REWORKED not in (*schema.names, *schema.ignored)
    fields = {REF: has_refs, IMAGE: has_images, REWORKED: has_flags}
    beside = {*in_context.values(), *(name for name, is_sent in fields.items() if is_sent)}
    others = [name for name in names if name not in beside]
    # Clients number their inputs as they please, so a lone one is the matrix whatever its name.
    matrix = others[0] if len(others) == 1 and others[0] not in schema.names else None
    counts = {_rows(tensor, tensor.name == matrix) for tensor in request.inputs}
    if len(counts) > 1:
        raise InvalidInput(f"The inputs must have one number of rows, not {sorted(counts)}.")
    count = counts.pop()
    limit_rows(count, settings)
    most = most_values(settings, schema)
    if sum(math.prod(each.shape) for each in request.inputs) > most:
        raise TooLarge(f"The inputs' shapes come to over {most:,} values.", limit=most)
    if not has_refs and len(request.id or "") > settings.max_ref_length:
        raise InvalidInput(
            f"`id` becomes each row's ref, so it may have {settings.max_ref_length} characters."
        )

    columns = {
        tensor.name: values_of(tensor, content, as_bytes=has_images and tensor.name == IMAGE)
        for tensor, content in zip(request.inputs, contents, strict=True)
    }
    images = columns.pop(IMAGE) if has_images else [None] * count
    refs = columns.pop(REF) if has_refs else [request.id] * count
    flags = columns.pop(REWORKED) if has_flags else [None] * count
    parameters = request.parameters or {}
    shared = {name: parameters[key] for name, key in context_columns(parameters, ()).items()}
    read_context(dict.fromkeys([*shared, *in_context]))  # Too many names, before they are copied.
    own = {name: columns.pop(tensor) for name, tensor in in_context.items()}
    contexts = [shared | {name: own[name][row] for name in own} or None for row in range(count)]
    datatypes = {tensor.name: tensor.datatype for tensor in request.inputs}
    rows: list[Any]
    if matrix is not None:
        values = columns[matrix]
        width = len(values) // max(count, 1)
        sent_features = schema.features[: len(schema.features) - has_images * schema.from_picture]
        for place, feature in enumerate(sent_features if width == len(sent_features) else ()):
            if feature.categories:
                sent = values[place::width]
                values[place::width] = restore_categories(sent, feature, datatypes[matrix])
        rows = [values[row * width : (row + 1) * width] for row in range(count)]
    else:
        for feature in schema.features:
            if (name := feature.name) in columns:
                columns[name] = restore_categories(columns[name], feature, datatypes[name])
        rows = [{name: values[row] for name, values in columns.items()} for row in range(count)]
    items = [
        {
            "features": row,
            "ref": None if ref == "" else ref,
            "model": version,
            "context": context,
            "image": image or None,
            "reworked": flag,
        }
        for row, ref, context, image, flag in zip(rows, refs, contexts, images, flags, strict=True)
    ]
    return batch_request({"items": items}, settings)._replace(names_parts=has_refs or count == 1)


def _rows(tensor: InputTensor, is_matrix: bool) -> int:
    if is_matrix:
        return tensor.shape[0] if len(tensor.shape) == 2 else 1
    if math.prod(tensor.shape[1:]) != 1:
        raise InvalidInput(
            f"The input {quote(tensor.name)} has the shape {tensor.shape}. Send one tensor named "
            f"`{FEATURES}` of shape [rows, features], or one of shape [rows] for each feature."
        )
    return tensor.shape[0]
