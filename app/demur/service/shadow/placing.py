"""Moved."""

from demur.service.models.shadows import place_shadow as place_shadow
