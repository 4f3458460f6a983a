"""Moved."""  # SHIM

from demur.model.scoring.calibration import TOLERANCE, Novelty

__all__ = ["TOLERANCE", "Novelty"]
