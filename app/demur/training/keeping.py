"""Moved."""  # SHIM

from demur.model.bundle.kept_rows import CLASS_ROWS, FEWEST_ROWS, MOST_CELLS, MOST_ROWS

__all__ = ["CLASS_ROWS", "FEWEST_ROWS", "MOST_CELLS", "MOST_ROWS"]
