"""A simulation of the certificate's promise, against known truth."""
