"""Moved."""  # SHIM

from demur.model.files import (
    STORED_AS,
    Arrays,
    T,
    dump_arrays,
    dump_fields,
    load_arrays,
    load_fields,
)

__all__ = ["STORED_AS", "Arrays", "T", "dump_arrays", "dump_fields", "load_arrays", "load_fields"]
