"""Running limits: how often their promise breaks, and what it costs."""
