"""From rows to decisions, with no database. The service, the CLI and the Python API share it."""
