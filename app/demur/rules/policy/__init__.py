"""The documents that an operator writes: a policy, its constraints and its costs."""
