"""The instruction set and the threads that the kernels use. Pickles name this module."""

import contextlib
import importlib
import operator
import os
import threading
from typing import Any

import numpy as np

from fusedloss._native import core, host

__version__: str = core.version

_MOST_THREADS = 4096


def set_num_threads(n: int) -> None:
    """Use at most `n` threads in each call, from any Python thread. Results do not depend on it."""
    if isinstance(n, bool) or not hasattr(n, "__index__"):
        raise TypeError(f"n must be an integer, not {n!r}")
    if not 1 <= n <= _MOST_THREADS:
        raise ValueError(f"n must be from 1 to {_MOST_THREADS}, not {n}")
    if n > core.thread_limit():
        _meet_threadpoolctl()
    core.request_threads(operator.index(n))


def _meet_threadpoolctl() -> None:
    """For a count above OpenMP's own limit. It is slow to import, so others do without."""
    with contextlib.suppress(ImportError):
        importlib.import_module("fusedloss._native.threadpool")


def get_num_threads() -> int:
    """The most threads that a call would use now. Small inputs use fewer."""
    return core.thread_limit()


def info() -> dict[str, Any]:
    """How this build runs on this machine."""
    return {
        "version": __version__,
        "isa": core.current_isa(),
        "available_isas": core.available_isas(),
        "openmp": core.has_openmp,
        "num_threads": get_num_threads(),
        "compiler": core.compiler,
        "numpy": np.__version__,
    }


def _follow_environment() -> None:
    if isa := os.environ.get("FUSEDLOSS_ISA"):
        if isa not in core.available_isas():
            offered = ", ".join(core.available_isas())
            raise ValueError(f"FUSEDLOSS_ISA is {isa!r}, but this CPU and build offer: {offered}")
        core.select_isa(isa)
    if "OMP_NUM_THREADS" in os.environ:  # a limit may come before set_num_threads does
        _meet_threadpoolctl()
    if quota := host.cpu_quota():
        core.set_cpu_quota(quota)
    if host.INHERITED_OPENMP:
        core.forbid_threads()


def _find_main_thread() -> None:
    core.set_main_thread(threading.main_thread().ident or 0)


_follow_environment()
_find_main_thread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_find_main_thread)
