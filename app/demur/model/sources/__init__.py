"""The sources of a model: each turns rows into a posterior, and knows its own bundle files."""
