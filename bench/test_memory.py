"""Peak memory beyond the inputs and outputs, which must stay under 16 MB. Needs Linux."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest

import fusedloss as fl

N = 40_000_000
LIMIT_MB = 16


def megabytes(field):
    return (
        int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6
    )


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
    logits, tokens = np.ones((4, 201, 50_257), np.float16), np.ones((4, 201), int)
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
