"""The way into the extension. `host` comes first, since loading the extension loads OpenMP."""

from fusedloss._native import host

# isort: split
from fusedloss import _core as core

__all__ = ["core", "host"]
