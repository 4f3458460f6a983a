"""Moved."""

from demur.service.report import Reporter as Reporter
