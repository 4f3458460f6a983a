"""Finds the cheapest rule within some limits, by the Lagrangian dual or by a threshold."""
