"""The monitor against known truth, and a drifting line through a real server."""
