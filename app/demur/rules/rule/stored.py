"""Types for the fields of a rule that JSON holds as lists."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from demur.arrays import Bools, Floats, Ints


def stored_by(read: Callable[[Any], Any], write: Callable[[Any], Any]) -> GetPydanticSchema:
    """Marks a field that is made from JSON by `read`, and turned into JSON by `write`."""
    writer = core_schema.plain_serializer_function_ser_schema(write)
    schema = core_schema.no_info_plain_validator_function(read, serialization=writer)
    return GetPydanticSchema(lambda *_: schema)


StoredFloats = Annotated[Floats, stored_by(partial(np.array, dtype=np.float64), np.ndarray.tolist)]
StoredInts = Annotated[Ints, stored_by(partial(np.array, dtype=np.int64), np.ndarray.tolist)]
StoredBools = Annotated[Bools, stored_by(partial(np.array, dtype=bool), np.ndarray.tolist)]
