"""From a user's file to a typed table, and the feature schema that encodes it."""
