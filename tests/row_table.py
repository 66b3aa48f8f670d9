"""One row per multiclass loss and option, with its value in mpmath, and data for them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import mpmath
import numpy as np
import pytest

import fusedloss as fl


def softmax(t, z, label_smoothing=0):
    top = max(z)
    log_total = mpmath.log(mpmath.fsum(mpmath.exp(score - top) for score in z))
    masses = [(1 - label_smoothing) * mass + label_smoothing / len(z) for mass in t]
    return mpmath.fsum(
        mass * (top - score + log_total) for mass, score in zip(masses, z, strict=True)
    )


def categorical(t, z, eps=0):
    return -mpmath.fsum(
        mass * mpmath.log(min(max(p, eps), 1 - eps)) for mass, p in zip(t, z, strict=True) if mass
    )


def hinge(t, z):
    own = t.index(1)
    return max(0, 1 + max(z[:own] + z[own + 1 :]) - z[own])


@dataclass(frozen=True, eq=False)
class Row:
    name: str
    exact: Callable
    targets: str  # "indices", "one-hot" or "soft"
    parameters: dict = field(default_factory=dict)

    def __repr__(self):
        return "-".join([self.name, self.targets, *map(str, self.parameters.values())])

    def build(self, lib=fl):
        return getattr(lib, self.name)(**self.parameters)

    def draw(self, shape, dtype=np.float64, spread=2.0, seed=0):
        """Half of the labels are the top class, as for a model that has learnt something."""
        rng = np.random.default_rng(seed)
        z = rng.normal(size=shape) * spread
        labels = np.where(
            rng.random(shape[:-1]) < 0.5, z.argmax(-1), rng.integers(shape[-1], size=shape[:-1])
        )
        if self.name == "CategoricalCrossEntropy":
            z = np.exp(
                np.maximum(
                    z - z.max(-1, keepdims=True), np.log(np.finfo(dtype).smallest_subnormal) + 3
                )
            )
            z /= z.sum(-1, keepdims=True) * (1 + 4 * np.finfo(dtype).eps)
        t = one_hot(labels, shape[-1])
        if self.targets == "soft":
            t = t + rng.random(shape) * (rng.random(shape) < 0.5) / shape[-1]
            t /= t.sum(-1, keepdims=True)
        return labels if self.targets == "indices" else t.astype(dtype), z.astype(dtype)


def one_hot(labels, classes):
    return (np.asarray(labels)[..., None] == np.arange(classes)).astype(float)


ROWS = [
    *(
        Row("SoftmaxCrossEntropy", softmax, targets, parameters)
        for targets in ("indices", "soft")
        for parameters in ({}, {"label_smoothing": 0.1})
    ),
    Row("SoftmaxCrossEntropy", softmax, "one-hot"),
    *(
        Row("CategoricalCrossEntropy", categorical, targets, parameters)
        for targets in ("indices", "soft")
        for parameters in ({}, {"eps": 1e-3})
    ),
    *(Row("MulticlassHinge", hinge, targets) for targets in ("indices", "one-hot")),
]
PLAIN_ROWS = [row for row in ROWS if not row.parameters]

each_row = pytest.mark.parametrize("row", ROWS, ids=repr)
each_plain_row = pytest.mark.parametrize("row", PLAIN_ROWS, ids=repr)
