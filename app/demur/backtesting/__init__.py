"""Plays a labelled table through the service's own code, to show what a line would have done."""
