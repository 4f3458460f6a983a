"""What a solve reports: a summary or a refusal, with the nearest policy that would pass."""
