"""From a table of cells to typed features, classes, lots and segments."""
