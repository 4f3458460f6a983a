"""Tests the log against the active limits, and raises alarms."""
