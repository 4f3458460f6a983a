"""A fitted model as arrays: scoring, uncertainty criteria and the bundle format."""
