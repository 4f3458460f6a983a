"""From a request's bytes to the values of its tensors.

Members that demur has no use for are let through, as the protocol asks.
"""

import math
from collections import defaultdict
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field
from pydantic_core import from_json

from demur.body_limits import limit_values
from demur.documents import validate
from demur.errors import InvalidInput
from demur.rules.policy.fields import FAIL_FAST
from demur.tables.cells import parse_number, quote, quote_all
from demur.tables.reading.narrow_floats import widen
from demur.tables.schema.features import Feature

HEADER_LENGTH = "Inference-Header-Content-Length"
_NARROW_TYPES = {"FP16": np.float16, "FP32": np.float32}
_LENGTH_BYTES = 4  # In front of each element of a BYTES tensor.

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
    "BYTES",
]
OutputName = Literal["decision", "label", "membership", "probabilities", "id", "hold", "warnings"]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class InputParameters(BaseModel):
    binary_data_size: Count | None = Field(None, description="Its bytes, after the JSON.")


class InputTensor(BaseModel):
    name: str = Field(
        description="`features`, one feature's name, `ref`, `image` or `context.NAME`."
    )
    shape: list[Count] = Field(min_length=1, max_length=2, fail_fast=True)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: list[Any] | None = Field(None, description="Row by row, flat or nested.")


class RequestedOutput(BaseModel):
    name: OutputName


class InferenceRequest(BaseModel):
    id: str | None = Field(None, description="The `ref` of every row, unless an input gives them.")
    parameters: dict[str, Any] | None = Field(None, description="`context.NAME` is every row's.")
    inputs: list[InputTensor] = Field(min_length=1, max_length=10_000, fail_fast=True)
    outputs: Annotated[list[RequestedOutput], FAIL_FAST] | None = Field(
        None, description="By default, all."
    )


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
        if tensor.datatype in _NARROW_TYPES:
            values = _widen_written(values, _NARROW_TYPES[tensor.datatype])
    elif tensor.datatype == "BYTES":
        values = _elements(tensor, content, size, as_bytes)
    else:
        dtype = np.dtype(tensor.datatype.lower().replace("fp", "float")).newbyteorder("<")
        if len(content) != size * dtype.itemsize:
            raise _fault(tensor, f"takes {size * dtype.itemsize:,} bytes, not {len(content):,}")
        array = np.frombuffer(content, dtype)
        values = (widen(array) if tensor.datatype in _NARROW_TYPES else array).tolist()
    if len(values) != size:
        raise _fault(tensor, f"takes {size:,} values, not {len(values):,}")
    return [None if value != value else value for value in values]


def restore_categories(values: list[Any], feature: Feature, datatype: Datatype) -> list[Any]:
    """Each value as the category that this type would round to it, such as 1.0625 for 1.062."""
    if datatype not in _NARROW_TYPES or not feature.categories:
        return values
    numbers = np.array([parse_number(category) for category in feature.categories], np.float64)
    with np.errstate(over="ignore"):
        arrivals = widen(numbers.astype(_NARROW_TYPES[datatype]))
    meanings = defaultdict(list)
    for place in np.flatnonzero(np.isfinite(arrivals)):
        meanings[float(arrivals[place])].append(feature.categories[place])
    restored = {}
    for value in meanings.keys() & {each for each in values if type(each) is float}:
        meant = {parse_number(category) for category in meanings[value]}
        if len(meant) > 1:
            raise InvalidInput(
                f"As {datatype}, the categories {quote_all(meanings[value])} of the feature "
                f"{quote(feature.name)} are one number. Send it as FP64 or BYTES."
            )
        restored[value] = meant.pop()
    return [restored.get(each, each) if type(each) is float else each for each in values]


def _parse(content: bytes) -> InferenceRequest:
    try:
        document = from_json(content, allow_inf_nan=True)  # tritonclient writes a bare NaN.
    except ValueError as error:
        raise InvalidInput(
            f"The body is not valid JSON: {error}. It may not be compressed, and binary tensors "
            f"need the header {HEADER_LENGTH}."
        ) from None
    return validate(InferenceRequest, document)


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
