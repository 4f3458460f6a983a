"""Keeps the accounts of running limits: posts decisions and outcomes, and reports balances."""
