"""Moved to shortage.py."""

from demur.rules.results.shortage import CERTIFYING_AUDITS, about

__all__ = ["CERTIFYING_AUDITS", "about"]
