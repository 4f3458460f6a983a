"""A policy compiled for one model: its costs and rates as linear functions of a tally."""
