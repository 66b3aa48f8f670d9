"""The instruction set and the threads that the kernels use."""

import operator
import os
from typing import Any

import numpy as np

from fusedloss import _host

# isort: split
from fusedloss import _core

__version__: str = _core.version

_MOST_THREADS = 4096


def set_num_threads(n: int) -> None:
    """Use at most `n` threads in each call, from any Python thread. Results do not depend on it."""
    if isinstance(n, bool) or not hasattr(n, "__index__"):
        raise TypeError(f"n must be an integer, not {n!r}")
    if not 1 <= n <= _MOST_THREADS:
        raise ValueError(f"n must be from 1 to {_MOST_THREADS}, not {n}")
    _core.request_threads(operator.index(n))


def get_num_threads() -> int:
    """The most threads that a call would use now. Small inputs use fewer."""
    return _core.thread_limit()


def info() -> dict[str, Any]:
    """How this build runs on this machine."""
    return {
        "version": __version__,
        "isa": _core.current_isa(),
        "available_isas": _core.available_isas(),
        "openmp": _core.has_openmp,
        "num_threads": get_num_threads(),
        "compiler": _core.compiler,
        "numpy": np.__version__,
    }


def _follow_environment() -> None:
    if isa := os.environ.get("FUSEDLOSS_ISA"):
        if isa not in _core.available_isas():
            offered = ", ".join(_core.available_isas())
            raise ValueError(f"FUSEDLOSS_ISA is {isa!r}, but this CPU and build offer: {offered}")
        _core.select_isa(isa)
    if quota := _host.cpu_quota():
        _core.set_cpu_quota(quota)
    if _host.INHERITED_OPENMP:
        _core.forbid_threads()


_follow_environment()
