"""Sharing the cores with a host that has an OpenMP runtime of its own."""

from fusedloss._native import core

# Measured: the idle threads of each runtime spin in the other's way for some milliseconds a call,
# which a second thread only wins back from about this many scores.
_SIZE_THAT_REPAYS_THREADS = 1 << 23


def repays_threads(size: int) -> bool:
    return size >= _SIZE_THAT_REPAYS_THREADS


class ThreadCap:
    """A limit on calls from this thread, or 0 for none."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __enter__(self) -> None:
        core.cap_own_threads(self._count)

    def __exit__(self, *_: object) -> None:
        core.cap_own_threads(0)


def beside_host(size: int) -> ThreadCap:
    return ThreadCap(0 if repays_threads(size) else 1)
