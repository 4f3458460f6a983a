"""What cross-validated limits save on small tables, and how often they break."""
