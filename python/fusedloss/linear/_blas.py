"""Idle BLAS threads spin for milliseconds after each call, on the cores that sweeps need."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

from fusedloss import _extras

_LOCK = threading.Lock()
# One for each fit that is running. BLAS has one limit for the process, so they share the first's.
_LIMITS: list[Any] = []


@functools.cache
def _thread_pools() -> Any:
    _extras.require("scipy.linalg", "fit")
    return _extras.require("threadpoolctl", "fit").ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    with _LOCK:
        _LIMITS.append(_LIMITS[0] if _LIMITS else _thread_pools().limit(limits=1))
    try:
        yield
    finally:
        with _LOCK:
            limit = _LIMITS.pop()
            if not _LIMITS:
                limit.restore_original_limits()
