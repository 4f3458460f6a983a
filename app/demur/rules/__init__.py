"""From a policy to a certified rule, and from a rule to answers."""
