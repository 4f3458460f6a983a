"""A team of inspectors at one queue."""
