"""Those who talk to the line: their keys, their receipts and their webhooks."""
