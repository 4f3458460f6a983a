"""The model report: one HTML page, with a module for each of its sections."""
