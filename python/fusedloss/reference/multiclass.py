"""The multiclass formulas. Pickles name this module."""

import math

import numpy as np

from fusedloss import losses
from fusedloss._inputs import Array
from fusedloss.reference._engine import MulticlassReference, Terms

# (expm1(u) - u) / u², from the highest power.
_EXCESS_SERIES = [1 / math.factorial(k) for k in range(20, 1, -1)]


def _row_sum(x: Array) -> Array:
    return x.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


def _first_largest(x: Array) -> Array:
    return np.arange(x.shape[-1]) == x.argmax(axis=-1, keepdims=True)  # type: ignore[no-any-return]


class SoftmaxCrossEntropy(MulticlassReference, losses.SoftmaxCrossEntropy):
    def _terms(self, t: Array, z: Array) -> Terms:
        smoothing = t.dtype.type(self.label_smoothing)
        t = (1 - smoothing) * t + smoothing / t.shape[-1]
        # The top class is kept out of the sums, where its 1 would swallow the others.
        is_top = _first_largest(z)
        shifted = z - z.max(axis=-1, keepdims=True)
        e = np.exp(shifted)
        rest = _row_sum(np.where(is_top, 0, e))
        yield (t * (np.log1p(rest) - shifted)).sum(axis=-1)
        p, mass = e / (1 + rest), _row_sum(t)
        top_grad = (_row_sum(np.where(is_top, 0, t)) - t * rest) / (1 + rest)
        yield np.where(is_top, top_grad, mass * p - t)
        yield mass * p * np.where(is_top, rest / (1 + rest), 1 - p)


def _less_peak(x: Array) -> tuple[Array, Array]:
    """And what rounding took from that (Knuth)."""
    peak = x.max(axis=-1, keepdims=True)
    shifted = x - peak
    part = shifted - x
    return shifted, (x - (shifted - part)) - (peak + part)


class SoftmaxKL(MulticlassReference, losses.SoftmaxKL):
    _needs_long_double = True

    def _terms(self, y: Array, z: Array) -> Terms:
        """With u = log(q / p), the terms p (expm1(u) - u) are never negative, so none cancel."""
        (a, a_rest), (b, b_rest) = _less_peak(y), _less_peak(z)
        a, b, u = (x / self.temperature for x in (a, b, (b - a) + (b_rest - a_rest)))
        total = _row_sum(np.exp(a))
        p, q = np.exp(a) / total, np.exp(b) / _row_sum(np.exp(b))
        rises = np.where(abs(u) < 1, np.exp(a) * np.expm1(u.clip(-1, 1)), np.exp(b) - np.exp(a))
        u = u - np.log1p(_row_sum(rises) / total)
        small = u.clip(-1, 1)
        series = small**2 * np.polyval(_EXCESS_SERIES, small)
        yield np.where(abs(u) < 1, p * series, q - p - p * u).sum(axis=-1)
        yield np.where(abs(u) < 1, p * np.expm1(small), q - p) / self.temperature
        is_top = _first_largest(z)
        others = np.where(is_top, _row_sum(np.where(is_top, 0, q)), 1 - q)
        yield q * others / self.temperature**2


class CategoricalCrossEntropy(MulticlassReference, losses.CategoricalCrossEntropy):
    def _terms(self, t: Array, z: Array) -> Terms:
        # A class with no mass adds nothing, even at a probability of 0.
        z = np.where(t > 0, z, 0.5)
        p, q = np.clip(z, self.eps, 1 - self.eps), np.clip(1 - z, self.eps, 1 - self.eps)
        with np.errstate(divide="ignore"):
            log_p = np.where(p > 0.5, np.log1p(-q), np.log(p))
        yield -(t * log_p).sum(axis=-1)
        is_clipped = (np.minimum(z, 1 - z) <= self.eps) & (self.eps > 0)
        yield np.where(is_clipped, 0, -t / p)
        yield np.where(is_clipped, 0, t / p / p)


class MulticlassHinge(MulticlassReference, losses.MulticlassHinge):
    def _terms(self, t: Array, z: Array) -> Terms:
        others = np.where(t > 0, -np.inf, z)
        excess = 1 + (others.max(axis=-1) - np.where(t > 0, z, 0).sum(axis=-1))
        yield np.maximum(excess, 0)
        yield (excess[..., None] > 0) * (_first_largest(others) - t)
        yield np.zeros_like(z)
