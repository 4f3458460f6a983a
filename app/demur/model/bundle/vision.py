"""Moved."""  # SHIM

from demur.model.vision import Sight, Vision, data_url

__all__ = ["Sight", "Vision", "data_url"]
