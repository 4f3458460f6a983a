"""A second model, which is compared with the active one on the log and decides nothing."""
