import pickle
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Annotated, Any

import orjson
import pytest
from pydantic import Field, ValidationError

from demur.rules.policy.policy import Policy
from demur.shapes import ClassName, Resource, Stamp, StoredAs


class Example(Resource):
    truth: ClassName
    at: Stamp
    policy: Annotated[dict[str, Any], StoredAs(Policy)]
    hidden: int = Field(default=0, exclude=True)


ROW = SimpleNamespace(truth="dent", at=datetime(2026, 3, 2, tzinfo=UTC), policy={"old": 1}, other=2)


def test_stored_json_is_sent_untouched_and_documented_as_its_type():
    sent = orjson.loads(Example.of(ROW, hidden=1).model_dump_json())
    assert sent == {"class": "dent", "at": "2026-03-02T00:00:00.000Z", "policy": {"old": 1}}
    documented = Example.model_json_schema(mode="serialization")["properties"]
    assert documented.keys() == sent.keys()
    assert documented["policy"] == {"$ref": "#/$defs/Policy"}


def test_a_resource_comes_back_from_a_receipt_and_from_a_child_process():
    example = Example.of(ROW)
    assert Example.model_validate_json(example.model_dump_json()) == example
    assert pickle.loads(pickle.dumps(example)) == example


def test_a_misspelt_member_is_refused():
    with pytest.raises(ValidationError):
        Example.of(ROW, hiden=1)
