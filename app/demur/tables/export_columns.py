"""The names in an export of decisions, which the service writes and `demur fit` reads."""

OUTCOME = "outcome"
FIELDS = ("ref", "revision", "model", "decision", "label", "classes", "reason", "audit", "hold")
LEADING = ("id", "at", *FIELDS, OUTCOME, f"{OUTCOME}.by")
WARNINGS = "warnings"  # Follows `LEADING`. An export of 0.1.0 may have a feature of this name.
UNCERTAINTY, PROBABILITIES = "uncertainty.", "probabilities."
FEATURES = "features."  # In front of a feature whose name the log has taken.
