"""Whether a rule still keeps its limits: sequential tests, and measures of drift."""
