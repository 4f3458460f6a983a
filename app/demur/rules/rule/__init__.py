"""A rule, and the menus of answers that it chooses from."""
