"""Moved to `demur.service.models`."""
