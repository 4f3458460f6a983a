"""The active revision's model report."""
