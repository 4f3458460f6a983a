"""Moved."""  # SHIM

from demur.model.sources.mixtures import MIXTURES, PROJECTION, Densities

__all__ = ["MIXTURES", "PROJECTION", "Densities"]
