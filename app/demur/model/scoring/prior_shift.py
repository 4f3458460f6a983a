"""Moved."""  # SHIM

from demur.model.scoring.calibration import PriorShift

__all__ = ["PriorShift"]
