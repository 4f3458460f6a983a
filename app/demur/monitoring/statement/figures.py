"""Moved to demur/figures.py."""

from demur.figures import amount as amount
