"""The export of a line's decisions, as a table to fit on."""
