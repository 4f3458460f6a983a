"""Reads the log and adds outcomes to it: feeds, the export and replays."""
