"""Moved."""  # SHIM

from demur.tables.cells import read_flag

__all__ = ["read_flag"]
