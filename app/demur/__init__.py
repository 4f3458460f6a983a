"""Classifiers that know when not to answer."""

from importlib.metadata import version

__version__ = version("demur")
