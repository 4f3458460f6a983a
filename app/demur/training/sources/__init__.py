"""Fits each source of probabilities: networks, trees and mixtures."""
