"""A new model from the first table and a line's outcomes."""
