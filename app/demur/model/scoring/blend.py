"""Moved."""  # SHIM

from demur.model.scoring.calibration import SMALLEST, Blend, finite_log

__all__ = ["SMALLEST", "Blend", "finite_log"]
