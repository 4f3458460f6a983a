"""What a line gains by learning from its inspectors."""
