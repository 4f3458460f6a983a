"""Small problems to try demur on, which need no file."""
