"""A model as files, and back."""
