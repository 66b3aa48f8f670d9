"""Joins fusedloss to other libraries. Each module imports its own host, and only it does."""
