"""The statement for a period: read from the ledger, in a child process."""
