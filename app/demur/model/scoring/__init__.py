"""From encoded rows to their probabilities and uncertainty scores."""
