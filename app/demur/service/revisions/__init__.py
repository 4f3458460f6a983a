"""Changes of the policy or the model: previews, PUTs, schedules and deployments."""
