"""What a loss is, and the checks and constants that follow from its traits alone."""
