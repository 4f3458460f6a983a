"""What in a table would weaken a model, or void its certificates."""
