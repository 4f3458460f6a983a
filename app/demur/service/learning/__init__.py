"""A line that retrains its own model, under running limits."""
