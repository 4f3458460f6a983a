"""The protocol's documents. Members that demur has no use for are let through, as it asks."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from demur.rules.policy.fields import FAIL_FAST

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


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    data: list[Any]


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str
    id: str
    parameters: dict[Literal["revision"], int]
    outputs: list[OutputTensor]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str] = Field(description="The active model's id.")
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
    features: list[str] = Field(description="The columns of the input `features`.")
    classes: list[str] = Field(description="The columns of `membership` and `probabilities`.")


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class InferenceError(BaseModel):
    error: str
