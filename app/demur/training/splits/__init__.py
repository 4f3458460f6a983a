"""Which rows train, which tune and which certify."""
