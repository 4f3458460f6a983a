"""The statement: how often its bounds are wrong, what a verdict takes, and its speed."""
