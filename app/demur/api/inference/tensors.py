"""From a request's bytes to the values of its tensors."""

import math
from typing import Any

import numpy as np
from pydantic import ValidationError
from pydantic_core import from_json

from demur.api.inference.schemas import InferenceRequest, InputTensor
from demur.body_limits import limit_values
from demur.documents import invalid_input
from demur.errors import InvalidInput
from demur.tables.cells import quote
from demur.tables.reading.narrow_floats import widen

HEADER_LENGTH = "Inference-Header-Content-Length"
NARROW_TYPES = {"FP16": np.float16, "FP32": np.float32}
_LENGTH_BYTES = 4  # In front of each element of a BYTES tensor.


def split_body(
    body: bytes, header_length: int | None, most_values: int
) -> tuple[InferenceRequest, list[memoryview]]:
    """The JSON part, and for each input its share of the bytes that follow."""
    end = len(body) if header_length is None else header_length
    if end > len(body):
        raise InvalidInput(
            f"{HEADER_LENGTH} is {end:,}, but the body has {len(body):,} bytes. "
            "It may not be compressed."
        )
    limit_values(body[:end], most_values)
    request = _parse(body[:end])
    shares = []
    for tensor in request.inputs:
        start, end = end, end + (_binary_size(tensor) or 0)
        shares.append(memoryview(body)[start:end])
    if end != len(body):
        raise InvalidInput(
            f"The JSON and each input's `binary_data_size` come to {end:,} bytes, but the body has "
            f"{len(body):,}. With binary tensors, {HEADER_LENGTH} gives the length of the JSON."
        )
    return request, shares


def values_of(tensor: InputTensor, content: memoryview, *, as_bytes: bool = False) -> list[Any]:
    """Row by row, with None for NaN, and narrow floats as the decimals that they stand for."""
    size = math.prod(tensor.shape)
    if _binary_size(tensor) is None:
        values = _flatten(tensor)
        if tensor.datatype in NARROW_TYPES:
            values = _widen_written(values, NARROW_TYPES[tensor.datatype])
    elif tensor.datatype == "BYTES":
        values = _elements(tensor, content, size, as_bytes)
    else:
        dtype = np.dtype(tensor.datatype.lower().replace("fp", "float")).newbyteorder("<")
        if len(content) != size * dtype.itemsize:
            raise _fault(tensor, f"takes {size * dtype.itemsize:,} bytes, not {len(content):,}")
        array = np.frombuffer(content, dtype)
        values = (widen(array) if tensor.datatype in NARROW_TYPES else array).tolist()
    if len(values) != size:
        raise _fault(tensor, f"takes {size:,} values, not {len(values):,}")
    return [None if value != value else value for value in values]


def _parse(content: bytes) -> InferenceRequest:
    try:
        document = from_json(content, allow_inf_nan=True)  # tritonclient writes a bare NaN.
    except ValueError as error:
        raise InvalidInput(
            f"The body is not valid JSON: {error}. It may not be compressed, and binary tensors "
            f"need the header {HEADER_LENGTH}."
        ) from None
    try:
        return InferenceRequest.model_validate(document)
    except ValidationError as error:
        raise invalid_input(error.errors(), document) from None


def _binary_size(tensor: InputTensor) -> int | None:
    return tensor.parameters.binary_data_size if tensor.parameters else None


def _flatten(tensor: InputTensor) -> list[Any]:
    if tensor.data is None:
        raise _fault(tensor, "has neither `data` nor `parameters.binary_data_size`")
    if not any(isinstance(row, list) for row in tensor.data):
        return tensor.data
    width = math.prod(tensor.shape[1:])
    if not all(isinstance(row, list) and len(row) == width for row in tensor.data):
        raise _fault(tensor, f"is nested, so each row must be a list of {width:,} values")
    return [value for row in tensor.data for value in row]


def _widen_written(values: list[Any], narrow: Any) -> list[Any]:
    """tritonclient writes 0.6 as 0.6000000238418579. What is no narrow float stays as written."""
    written = np.array([value if type(value) is float else math.nan for value in values])
    with np.errstate(over="ignore"):
        narrowed = written.astype(narrow)
    triples = zip(values, widen(narrowed).tolist(), (narrowed == written).tolist(), strict=True)
    return [wide if is_narrow else value for value, wide, is_narrow in triples]


def _elements(tensor: InputTensor, content: memoryview, size: int, as_bytes: bool) -> list[Any]:
    texts: list[str | bytes] = []
    end = 0
    while end < len(content) and len(texts) < size:
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(content[end:start], "little")
        try:
            texts.append(
                bytes(content[start:end]) if as_bytes else str(content[start:end], "utf-8")
            )
        except UnicodeDecodeError:
            raise _fault(tensor, f"has text that is not UTF-8, at element {len(texts)}") from None
    if end != len(content):
        raise _fault(tensor, "has elements whose lengths do not add up to its `binary_data_size`")
    return texts


def _fault(tensor: InputTensor, words: str) -> InvalidInput:
    return InvalidInput(
        f"The input {quote(tensor.name)}, {tensor.datatype} of shape {tensor.shape}, {words}."
    )
