"""Changes of the model. Each feature is a source of candidates for the one pipeline."""
