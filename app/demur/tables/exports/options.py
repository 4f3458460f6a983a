"""Moved."""

from demur.tables.exports.columns import OPTIONS as OPTIONS
from demur.tables.exports.columns import write_options as write_options
