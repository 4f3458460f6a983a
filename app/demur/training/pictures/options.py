"""Moved."""  # SHIM

from demur.training.options import PictureOptions

__all__ = ["PictureOptions"]
