"""Tests rules on the certify rows, in an order that is chosen on the tune rows."""
