"""The `fusedloss` command."""

from fusedloss.cli.main import main

__all__ = ["main"]
