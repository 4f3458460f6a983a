"""Until its users import from outcomes.py."""

from demur.ledger.log.outcomes import read_new_classes as read_new_classes
