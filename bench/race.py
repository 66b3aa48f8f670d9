"""Times contenders in turn, round after round, and records each one's best seconds per call."""

import functools
import time

import numpy as np

import fusedloss as fl
from fusedloss import _core

ROUNDS = 3
# Long enough for the idle threads of the previous contender to stop spinning.
TURN_SECONDS = 0.06
BATCH_SECONDS = 2e-4


def best_of_turn(call, seconds=TURN_SECONDS):
    best, calls, began = np.inf, 1, time.perf_counter()
    while (start := time.perf_counter()) - began < seconds:
        for _ in range(calls):
            call()
        best = min(best, (time.perf_counter() - start) / calls)
        calls = max(1, int(BATCH_SECONDS / best))
    return best


def mean_of_turn(call):
    """Beside a busy process, the best call is just one that was lucky."""
    calls, began = 0, time.perf_counter()
    while (spent := time.perf_counter() - began) < 5 * TURN_SECONDS:
        call()
        calls += 1
    return spent / calls


def on_isa(isa, timer, call):
    before = _core.current_isa()
    _core.select_isa(isa)
    try:
        return timer(call)
    finally:
        _core.select_isa(before)


def cell(suite, row, size="", dtype="float64", target=None, has_fast_peer=True):
    """A cell that is raced only against a slow peer stays out of every mean."""
    if target is None:
        is_pointwise = suite in ("pointwise", "variants", "conditions")
        target = 2.5 if is_pointwise else 1.5 if size == "1e3" else 2
    place = {"suite": suite, "row": row, "dtype": dtype, "size": size}
    return place | {"target": target, "has_fast_peer": has_fast_peer}


def assert_agree(name, got, expected, tolerance):
    """Loosely, since the peers use the plain formulas: this only catches a different job."""
    if not isinstance(expected, tuple):
        got, expected = (got,), (expected,)
    for theirs, ours in zip(got, expected, strict=True):
        gap = np.abs(np.asarray(theirs) - ours).sum(dtype=np.float64)
        assert gap <= tolerance * np.abs(ours).sum(dtype=np.float64), f"{name} disagrees"


def race(
    benchmark, place, ours, peers, yardsticks=None, tolerance=1e-3, pause=0, timer=best_of_turn
):
    """`peers` and `yardsticks` map names to calls. After a slash comes a variant, such as a thread
    count, of which the fastest counts. Only the peers' results are compared with ours. BLAS threads
    spin for longer than a turn, so contenders that use them need a `pause` after each.
    """
    if place["size"] == "1e3":  # where nothing uses threads
        timer, pause = functools.partial(timer, seconds=TURN_SECONDS / 3), 0
    expected = ours()
    if isinstance(expected, tuple):
        expected = tuple(np.copy(part) for part in expected)
    for name, call in peers.items():
        assert_agree(name, call(), expected, tolerance)
    others = peers | (yardsticks or {})
    seconds = {}

    def record(name, best):
        name = name.partition("/")[0]
        seconds[name] = min(best, seconds.get(name, np.inf))

    def time_the_others():
        for name, call in others.items():
            record(name, timer(call))
            time.sleep(pause)
        if fl.info()["isa"] == "avx512":
            record("fusedloss AVX2", on_isa("avx2", timer, ours))
        record("fusedloss", timer(ours))

    for call in (yardsticks or {}).values():
        call()
    benchmark.pedantic(ours, setup=time_the_others, rounds=ROUNDS)
    benchmark.extra_info.update(place, seconds=seconds, info=fl.info())
