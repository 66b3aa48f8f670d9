"""Tells threadpoolctl of our threads. Importing this module needs threadpoolctl 3.2.

Its limits reach us through OpenMP, except one that equals OpenMP's own and so changes nothing.
"""

import ctypes
from typing import Any

from threadpoolctl import LibController, register

from fusedloss._native import core


class _Threads(int):
    """threadpoolctl ends a limit by setting the count that it read, which must restore `cap`."""

    cap: int


class _Controller(LibController):  # type: ignore[misc]
    user_api, internal_api = "openmp", "fusedloss"
    filename_prefixes, check_symbols = ("_core",), ("fusedloss_thread_cap",)

    def _cap(self) -> Any:
        find = self.dynlib.fusedloss_thread_cap
        find.restype = ctypes.POINTER(ctypes.c_int)
        return find().contents

    def get_num_threads(self) -> int:
        threads = _Threads(core.thread_limit())
        threads.cap = self._cap().value
        return threads

    def set_num_threads(self, num_threads: int) -> None:
        self._cap().value = getattr(num_threads, "cap", num_threads)

    def get_version(self) -> str:
        return core.version


register(_Controller)
