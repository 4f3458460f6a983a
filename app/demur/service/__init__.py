"""Use cases: decide and log, change the policy."""
