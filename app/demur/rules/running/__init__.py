"""Running limits: an error budget for each, which holds for any parts in any order."""
