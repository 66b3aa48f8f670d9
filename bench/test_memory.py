"""Peak memory: under 16 MB beyond the inputs and outputs, and bounded for files. Needs Linux."""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pytest

import fusedloss as fl

N = 100_000_000
LIMIT_MB = 16


def megabytes(field, status=None):
    status = status or Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6


def awkward_pointwise():
    y, z, out = np.ones(N, ">i2"), np.ones(2 * N, np.float16)[::2], np.ones(N, np.float64)
    return lambda: fl.Logistic().value_and_grad(y, z, sample_weight=y, out=out)


def failing_pointwise():
    y = np.ones(N)
    y[-1] = np.nan

    def call():
        with pytest.raises(ValueError, match="NaN"):
            fl.Huber()(y, y)

    return call


def perplexity():
    logits, tokens = np.ones((10, 201, 50_257), np.float16), np.ones((10, 201), int)
    tokens[:, 150:] = -100
    return lambda: fl.SoftmaxCrossEntropy(ignore_index=-100)(tokens[:, 1:], logits[:, :-1])


def one_long_row_in_place():
    z = np.ones((1, N), np.float32)
    return lambda: fl.SoftmaxCrossEntropy().value_and_grad([0], z, out=z)


def string_labels():
    y, proba = np.resize(np.array(["no", "yes"]), N), np.full(N, 0.5)
    return lambda: fl.metrics.log_loss(y, proba, sample_weight=proba)


def r2_of_two_outputs():
    y = np.arange(N, dtype=np.float32).reshape(-1, 2)
    return lambda: fl.metrics.r2_score(y, y)


def zero_one():
    y = np.ones(N)
    return lambda: fl.metrics.zero_one_loss(y, y, sample_weight=y)


def grouped_evaluation():
    y, key = np.ones(N, np.float32), np.arange(N) % 1000
    return lambda: fl.evaluate(y, {"a": y, "b": y}, ["mse", "huber"], y, key)


def linear_gradient():
    X, y = np.ones((N // 100, 100), np.float32), np.ones(N // 100, np.int8)
    return lambda: fl.LinearObjective(X, y, "logistic").value_and_grad(np.ones(101))


@pytest.mark.parametrize(
    "job",
    [
        awkward_pointwise,
        failing_pointwise,
        perplexity,
        one_long_row_in_place,
        string_labels,
        r2_of_two_outputs,
        zero_one,
        grouped_evaluation,
        linear_gradient,
    ],
)
def test_extra_memory(benchmark, job):
    call = job()
    ctypes.CDLL(None).malloc_trim(0)  # so that freed memory cannot hide an allocation
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS")
    benchmark.pedantic(call, rounds=1)
    extra = megabytes("VmHWM") - before
    benchmark.extra_info.update(suite="memory", row=job.__name__.replace("_", " "), megabytes=extra)
    assert extra < LIMIT_MB


def test_many_results_of_mixed_sizes(benchmark):
    """Pages that the system may take back do not count."""
    y, sizes = np.ones(N // 4), np.random.default_rng(0).integers(1000, N // 4, (3, 100))

    def held_after(part):
        for n in part:
            fl.Huber().value_grad_hess(y[:n], y[:n])
        rollup = Path("/proc/self/smaps_rollup").read_text()
        return megabytes("Rss", rollup) - megabytes("LazyFree", rollup)

    first = held_after(sizes[0])
    growth = benchmark.pedantic(held_after, (sizes[1:].ravel(),), rounds=1) - first
    benchmark.extra_info.update(suite="memory", row="growth over 200 calls", megabytes=growth)
    assert growth < LIMIT_MB


def peak_of_eval(path, rows):
    """In megabytes. The child reads its own peak, since that of `rusage` starts at its parent's."""
    columns = "random() y, random() a, random() b, (hash(i) % 1000)::INTEGER g"
    duckdb.sql(f"SELECT {columns} FROM range({rows}) t(i)").write_parquet(str(path))
    program = "import fusedloss.cli as c; c.main(); print(open('/proc/self/status').read())"
    options = ["--target", "y", "--pred", "a", "b", "--loss", "mse", "mae", "--by", "g"]
    output = subprocess.check_output(
        [sys.executable, "-c", program, "eval", path, *options], text=True
    )
    path.unlink()
    return megabytes("VmHWM", output)


def test_files_stream(benchmark, tmp_path):
    small = peak_of_eval(tmp_path / "small.parquet", 10**7)
    large = benchmark.pedantic(peak_of_eval, (tmp_path / "large.parquet", 10**8), rounds=1)
    benchmark.extra_info.update(suite="files", peaks={"1e7": small, "1e8": large})
    assert large < min(500, small + 100)
