"""From a request for decisions to their group commit."""
