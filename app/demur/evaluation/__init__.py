"""What counts as a fault, and how a rate is estimated from audits whose chances differ."""
