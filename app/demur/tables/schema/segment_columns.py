"""Moved."""  # SHIM

from demur.tables.labelled.groups import learn_segments
from demur.tables.schema.encoding import table_segments

__all__ = ["learn_segments", "table_segments"]
