"""The decisions and their outcomes, and the ways to find them."""
