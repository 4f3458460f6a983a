"""Moved: import `Span` from demur.service.monitor.counts."""

from demur.service.monitor.counts import Span

__all__ = ["Span"]
