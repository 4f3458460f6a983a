"""A new version of the active model, from the outcomes of its audits."""
