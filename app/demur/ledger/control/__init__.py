"""What governs the line: revisions, models, steps, accounts and alarms."""
