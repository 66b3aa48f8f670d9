"""The namesakes of PyTorch's cross-entropies, and SoftmaxKL, beside eager and compiled PyTorch."""

import functools
import os
import subprocess
import sys

import pytest
import torch
from torch.nn import functional

import fusedloss as fl
from fusedloss.adapters import torch as ours
from race import cell, race

WORDS = 50_257


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, dynamic=False)


def step(loss_of, *leaves):
    for leaf in leaves:
        leaf.grad = None
    loss_of(*leaves).backward()
    # A sample is enough to tell that the job is the same, and costs no time.
    return leaves[0].grad.detach().view(-1)[:2048].float().numpy()


def job_of(row, shape):
    """The logits, and a function of a library and of them."""
    torch.manual_seed(0)
    z = 3 * torch.randn(shape)
    y, weight = torch.randint(shape[1], (shape[0], *shape[2:])), torch.rand(shape[1])
    if row.startswith("binary"):
        y, tilts = (torch.rand(shape) < 0.3).float(), 9 * weight if "pos_weight" in row else None
        return z, lambda lib, z: lib.binary_cross_entropy_with_logits(z, y, pos_weight=tilts)
    if row == "soft targets":
        y = torch.randn(shape).softmax(1)
    options = {"weight": weight, "label_smoothing": 0.1} if row == "weights, smoothing" else {}
    if row == "unreduced":
        shares = torch.randn(y.shape)
        return z, lambda lib, z: (lib.cross_entropy(z, y, reduction="none") * shares).sum()
    if row == "sliced":
        z, y = z.view(2, -1, shape[1]), y.view(2, -1)[:, 1:]
        wrapped = ours.wrap("softmax_cross_entropy")
        return (
            z,
            lambda lib, z: (
                wrapped(z[:, :-1], y)
                if lib is ours
                else lib.cross_entropy(z[:, :-1].flatten(0, 1), y.flatten())
            ),
        )
    if row == "bfloat16":
        return z.bfloat16(), torch.autocast("cpu")(lambda lib, z: lib.cross_entropy(z, y) / 4)
    if row == "scaled":
        return z, lambda lib, z: lib.cross_entropy(z, y) / 4
    return z, lambda lib, z: lib.cross_entropy(z, y, **options)


ROWS = ["plain", "scaled", "unreduced", "sliced", "bfloat16", "weights, smoothing", "soft targets"]
CELLS = [
    *((row, "1e6", (1_006, 997)) for row in [*ROWS, "binary", "binary, pos_weight"]),
    *((row, "1e7", (254, WORDS)) for row in ROWS),
    ("plain, 37 classes", "1e6", (27_031, 37)),
    ("images of 21 classes", "1e6", (3, 21, 127, 125)),
    *((row, "1e3", (27, 37)) for row in ("plain", "binary")),
    *((row, "1e5", (2_711, 37)) for row in ("plain", "binary")),
]


@pytest.mark.parametrize(("row", "size", "shape"), CELLS, ids=str)
def test_namesakes(benchmark, row, size, shape):
    z, loss_of = job_of(row, shape)
    z.requires_grad_()
    own, theirs = (functools.partial(loss_of, lib) for lib in (ours, functional))
    peers = {"PyTorch": theirs, "torch.compile": compiled(theirs)}
    race(
        benchmark,
        cell("modules", row, size, "float32", 3 if float(size) >= 1e6 else 0.9),
        functools.partial(step, own, z),
        {name: functools.partial(step, f, z) for name, f in peers.items()},
        tolerance=1e-2,
    )


def kl_and_gradient(y, z, order):
    p, q = y.float().log_softmax(1), z.float().log_softmax(1)
    value = (p.exp() * (p - q)).sum() / len(z)
    return (value, (q.exp() - p.exp()) / len(z)) if order else value


@pytest.mark.parametrize("order", [0, 1], ids=["value", "gradient"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("size", "shape"), [("2e5", (5_407, 37)), ("2e5", (199, 1_009)), ("1e7", (199, WORDS))], ids=str
)
def test_kl(benchmark, size, shape, dtype, order):
    torch.manual_seed(0)
    y = 3 * torch.randn(shape)
    y, z = (x.to(getattr(torch, dtype)) for x in (y, y + torch.randn(shape) / 2))
    loss = fl.SoftmaxKL()
    peers = {"PyTorch": kl_and_gradient, "torch.compile": compiled(kl_and_gradient)}
    race(
        benchmark,
        cell("kl", f"{shape[1]:,} classes" + ", with the gradient" * order, size, dtype),
        functools.partial(loss.value_and_grad if order else loss, y, z),
        {name: functools.partial(f, y, z, order) for name, f in peers.items()},
    )


@pytest.mark.parametrize("row", ["loss alone", "with gradients", "frozen weights"])
def test_linear_cross_entropy(benchmark, row):
    torch.manual_seed(0)
    hidden, weights = torch.randn(1_021, 768), torch.randn(WORDS, 768) / 30
    labels = torch.randint(WORDS, (len(hidden),))
    hidden.requires_grad_(row != "loss alone")
    weights.requires_grad_(row == "with gradients")

    def call(function, **options):
        def loss_of(hidden, weights):
            return function(hidden, weights, labels, **options) / 4

        if row == "loss alone":
            return lambda: loss_of(hidden, weights).numpy()
        return functools.partial(step, loss_of, hidden, weights)

    tile, of_hidden, of_weights = (
        torch.empty(len(hidden) * 2048),
        *map(torch.zeros_like, (hidden, weights)),
    )

    @torch.no_grad()
    def products():
        for part, gradient in zip(weights.split(2048), of_weights.split(2048), strict=True):
            logits = tile[: len(hidden) * len(part)].view(len(hidden), -1)
            torch.mm(hidden, part.T, out=logits)
            if hidden.requires_grad:
                of_hidden.addmm_(logits, part)
            if weights.requires_grad:
                torch.mm(logits.T, hidden, out=gradient)

    theirs, own = functional.linear_cross_entropy, call(ours.linear_cross_entropy)
    peers = {"PyTorch": call(theirs), "torch.compile": call(compiled(theirs))}
    for size in 256, 512, 1024:
        options = torch.nn.LinearCrossEntropyOptions(batch_chunk_size=size)
        peers[f"PyTorch in chunks/{size}"] = call(theirs, options=options)
    place = cell("head", f"{row}, 1,021 x 768 x 50,257", "", "float32", 1)
    race(benchmark, place, own, peers, {"the products alone": products})


MEMORY = """
import re, torch
from fusedloss.adapters.torch import linear_cross_entropy

def megabytes(key):
    return int(re.search(key + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6

hidden = torch.randn(1021, 768, requires_grad=True)
weights = torch.randn(50_257, 768).div_(30).requires_grad_()
labels = torch.randint(4200, (1021,))
# This loads the code, and gives the matrix product its own buffers.
linear_cross_entropy(hidden, weights[:4200].detach().requires_grad_(), labels).backward()
hidden.grad = None
open("/proc/self/clear_refs", "w").write("5")
before = megabytes("VmRSS")
linear_cross_entropy(hidden, weights, labels).backward()
print(megabytes("VmHWM") - before - (hidden.nbytes + weights.nbytes) / 1e6)
"""


def test_the_memory_of_linear_cross_entropy(benchmark):
    """In a process of its own, whose allocators keep nothing that could hide it."""
    command, settings = [sys.executable, "-c", MEMORY], {"MALLOC_MMAP_THRESHOLD_": "65536"}
    run = functools.partial(subprocess.check_output, command, env=os.environ | settings)
    extra = float(benchmark.pedantic(run, rounds=1))
    benchmark.extra_info.update(suite="head memory", megabytes=extra)
    assert 0 < extra < 32
