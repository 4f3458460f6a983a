"""From a table of cells to the rows that a fit takes: features, classes, lots and segments."""
