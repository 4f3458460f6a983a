"""Fits a model: networks, mixtures, trees, their blend and the learned rejector."""
