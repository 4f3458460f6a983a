"""Moved."""  # SHIM

from demur.model.files import DESCRIBER, ENCODER, GALLERY, PICTURE_FILES

__all__ = ["DESCRIBER", "ENCODER", "GALLERY", "PICTURE_FILES"]
