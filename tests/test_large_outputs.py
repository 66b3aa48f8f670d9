"""Large results take reusable blocks and are written past the cache. Neither may show."""

import pickle
import re
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fusedloss as fl
from accuracy import assert_same_bits
from processes import needs_linux, run_python

N = 2_200_003  # 17.6 MB of float64
SQUARED = fl.SquaredError()


def filled(value, n=N):
    """A gradient whose elements are all `value`."""
    y, z = np.broadcast_to(0.0, n), np.broadcast_to(value / 2, n)
    return SQUARED.value_and_grad(y, z, reduction="sum")[1]


def address(array):
    return array.__array_interface__["data"][0]


def test_a_result_is_an_ordinary_array():
    grad = filled(3.0)
    assert type(grad) is np.ndarray
    assert grad.flags.owndata
    assert grad.base is None
    assert (pickle.loads(pickle.dumps(grad, 5)) == 3).all()
    grad.resize(2 * N, refcheck=False)
    assert (grad[:N] == 3).all()
    assert not grad[N:].any()
    grad.resize(2, refcheck=False)
    assert grad.tolist() == [3, 3]


def test_tracemalloc_sees_it():
    tracemalloc.start()
    grad = filled(1.0)
    held = tracemalloc.get_traced_memory()[0]
    del grad
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held - left >= 8 * N


@needs_linux
@pytest.mark.parametrize(
    "make",
    [
        lambda z: fl.Huber()(z, z, reduction="none"),
        lambda z: fl.Huber().value_grad_hess(z, z)[2],
        lambda z: fl.Logistic().inverse_link(z),
        lambda z: fl.SoftmaxCrossEntropy().inverse_link(z),
        lambda z: fl.SoftmaxCrossEntropy().value_and_grad(z[:, 0], z)[1],
        lambda z: fl.L1(1).prox(z),
    ],
)
def test_a_released_block_is_used_again_without_page_faults(make):
    import resource

    if is_sanitized():
        pytest.skip("the sanitizer has page faults of its own")
    z = np.ones((5_000, 1_001))
    for _ in range(2):
        make(z)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(10):
        make(z)
    # Fresh memory would take at least 19 faults for each result, even in huge pages.
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 190


def is_sanitized():
    return "libasan" in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("view", [lambda x: x[5:], memoryview, np.from_dlpack])
def test_a_view_keeps_its_block(view):
    kept = view(filled(1.0))
    others = [filled(2.0) for _ in range(3)]
    assert (np.asarray(kept) == 1).all()
    assert not any(np.shares_memory(kept, other) for other in others)


def test_numpy_keeps_its_own_allocator_even_after_a_failure():
    multiarray = sys.modules.get("numpy._core.multiarray") or sys.modules["numpy.core.multiarray"]
    with pytest.raises(MemoryError):
        filled(1.0, 2**56)
    assert multiarray.get_handler_name(filled(1.0)) == "fusedloss"
    assert multiarray.get_handler_name(np.empty(N)) == "default_allocator"


def test_many_threads_get_blocks_of_their_own():
    def is_intact(k):
        grad = filled(float(k), N + 100_000 * (k % 4))
        return bool((grad == k).all())

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_intact, range(40)))


PRELUDE = f"""
        import os, re, resource, numpy as np, fusedloss as fl
        def filled(value, n={N}):
            y, z = np.broadcast_to(0.0, n), np.broadcast_to(value, n)
            return fl.AbsoluteError()(y, z, reduction="none")
        def megabytes(field, file="status"):
            text = open("/proc/self/" + file).read()
            return int(re.search(field + r":\\s+(\\d+)", text)[1]) >> 10
"""


@needs_linux
def test_a_forked_child_shares_nothing():
    program = """
        held, _ = filled(1.0), filled(2.0).size
        if os.fork() == 0:
            is_right = (held == 1).all() and (filled(3.0) == 3).all()
            held[:] = 4
            os._exit(0 if is_right else 1)
        mine = filled(5.0)
        print(os.wait()[1], (held == 1).all(), (mine == 5).all())
    """
    assert run_python(PRELUDE + program) == "0 True True"


@needs_linux
def test_what_is_kept_is_bounded_and_free_to_the_system():
    if is_sanitized() or not re.search("LazyFree", Path("/proc/self/smaps").read_text()[:9999]):
        pytest.skip("resident memory cannot be told here")
    program = """
        filled(1.0, 10**5)
        before = megabytes("VmRSS")
        for n in np.random.default_rng(0).integers(2_200_000, 25_000_000, 30):
            filled(1.0, n)
        kept = megabytes("VmRSS") - before
        print(kept <= 520, kept - megabytes("LazyFree", "smaps_rollup") <= 20)
    """
    assert run_python(PRELUDE + program) == "True True"


@needs_linux
def test_nothing_is_kept_under_a_limit_on_address_space():
    if is_sanitized():
        pytest.skip("the sanitizer reserves terabytes")
    program = """
        resource.setrlimit(resource.RLIMIT_AS, (1 << 40, 1 << 40))
        fl.set_num_threads(1)  # since a new thread takes address space too
        filled(1.0, 10**5)
        before = megabytes("VmSize")
        filled(1.0, 10**7)
        print(megabytes("VmSize") - before < 10)
    """
    assert run_python(PRELUDE + program) == "True"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("offset", [None, 0, 1, 4])
def test_streamed_results_have_the_bits_of_small_ones(isa, dtype, offset):
    n, rng, loss = N * 8 // np.dtype(dtype).itemsize, np.random.default_rng(0), fl.PoissonLogLink()
    y, z = (np.resize(x, n) for x in rng.random((2, 1 << 16), dtype))
    z[::700_001] = np.log(np.finfo(dtype).max) - 3  # which is redone after its block was written
    out = None if offset is None else tuple(np.empty(n + 4, dtype)[offset:][:n] for _ in range(2))
    whole = loss.value_grad_hess(y, z, reduction="none", out=out)
    for part in np.s_[4096 : 1 << 19], np.s_[-30_000:]:
        small = loss.value_grad_hess(y[part], z[part], reduction="none")
        assert_same_bits([x[part] for x in whole], small)
    np.testing.assert_allclose(whole[2][::700_001], np.exp(z[::700_001]), rtol=1e-6)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("classes", [3, 301, 70_001])
@pytest.mark.parametrize("loss", [fl.SoftmaxCrossEntropy(), fl.MulticlassHinge()], ids=repr)
def test_streamed_rows_equal_those_that_are_not(loss, classes, order):
    rng, rows = np.random.default_rng(0), 2 * N // classes
    z = np.asarray(rng.standard_normal((rows, classes), np.float32), order=order)
    y, z[rows // 2, 1] = rng.integers(classes, size=rows), -np.inf
    y[rows // 2], copy = 1, z.copy(order)  # an infinite loss, whose row is redone on its own
    wanted = loss.value_and_grad(y, copy, reduction="none", out=copy)
    assert_same_bits(loss.value_and_grad(y, z, reduction="none"), wanted)


def test_a_streamed_output_of_another_type():
    y, z = np.random.default_rng(0).normal(size=(2, 2 * N))
    out = np.empty(2 * N + 1, np.float32)[1:]
    SQUARED.value_and_grad(y, z, reduction="sum", out=out)
    assert (out == (2 * (z - y)).astype(np.float32)).all()
