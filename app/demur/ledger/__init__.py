"""The database: revisions and decisions, ordered by one head row."""
