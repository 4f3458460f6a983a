"""Decisions as the protocol's tensors."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple
from uuid import NAMESPACE_OID, uuid5

import orjson
from pydantic import Field

from demur.api.inference import MODEL_NAME
from demur.api.inference.inputs import FEATURES, IMAGE
from demur.api.inference.tensors import Datatype, InferenceRequest, OutputName
from demur.model.model import Model
from demur.service.active import Snapshot
from demur.shapes import Resource


class TensorMetadata(Resource):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    data: list[Any]


class InferenceResponse(Resource):
    model_name: str
    model_version: str
    id: str
    parameters: dict[Literal["revision"], int]
    outputs: list[OutputTensor]


class ModelMetadata(Resource):
    name: str
    versions: list[str] = Field(description="The active model's id.")
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
    features: list[str] = Field(description="The columns of the input `features`.")
    classes: list[str] = Field(description="The columns of `membership` and `probabilities`.")


class _Output(NamedTuple):
    datatype: Datatype
    by_class: bool
    row: Callable[[dict[str, Any]], list[Any]]


_OUTPUTS: dict[OutputName, _Output] = {
    "decision": _Output("BYTES", False, lambda each: [each["decision"]]),
    "label": _Output("BYTES", False, lambda each: [each["label"] or ""]),
    "membership": _Output(
        "BOOL", True, lambda each: [name in each["classes"] for name in each["probabilities"]]
    ),
    "probabilities": _Output("FP64", True, lambda each: list(each["probabilities"].values())),
    "id": _Output("INT64", False, lambda each: [each["id"]]),
    "hold": _Output("BOOL", False, lambda each: [each["hold"]]),
    "warnings": _Output("BYTES", False, lambda each: ["\n".join(each["warnings"])]),
}


def describe_model(model: Model) -> ModelMetadata:
    features = model.schema.features[: len(model.schema.features) - model.schema.from_picture]
    inputs = []
    if features:
        datatype: Datatype = "FP64" if all(each.kind == "number" for each in features) else "BYTES"
        inputs.append(TensorMetadata(name=FEATURES, datatype=datatype, shape=[-1, len(features)]))
    if model.vision:
        inputs.append(TensorMetadata(name=IMAGE, datatype="BYTES", shape=[-1]))
    return ModelMetadata(
        name=MODEL_NAME,
        versions=[model.id],
        platform=MODEL_NAME,
        inputs=inputs,
        outputs=[_metadata(name, -1, len(model.classes)) for name in _OUTPUTS],
        features=[each.name for each in features],
        classes=list(model.classes),
    )


def write_response(request: InferenceRequest, logged: Sequence[bytes], active: Snapshot) -> bytes:
    """`active` speaks only for a request of no rows: it may have changed since the decisions."""
    decisions = [orjson.loads(each) for each in logged]
    blank = {"id": 0, "at": "", "model": active.model.id, "revision": active.revision}
    first: dict[str, Any] = decisions[0] if decisions else blank
    classes = len(first.get("probabilities", active.model.classes))
    names = dict.fromkeys(each.name for each in request.outputs) if request.outputs else _OUTPUTS
    outputs = [
        OutputTensor.of(
            _metadata(name, len(decisions), classes),
            data=[value for each in decisions for value in _OUTPUTS[name].row(each)],
        )
        for name in names
    ]
    # Not random, so that a repeat gets the same answer.
    made_up = uuid5(NAMESPACE_OID, f"{first['id']} {first['at']}")
    response = InferenceResponse(
        model_name=MODEL_NAME,
        model_version=first["model"],
        id=str(made_up) if request.id is None else request.id,
        parameters={"revision": first["revision"]},
        outputs=outputs,
    )
    return response.model_dump_json().encode()


def _metadata(name: OutputName, rows: int, classes: int) -> TensorMetadata:
    output = _OUTPUTS[name]
    shape = [rows, classes] if output.by_class else [rows]
    return TensorMetadata(name=name, datatype=output.datatype, shape=shape)
