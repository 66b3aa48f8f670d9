"""The accuracy bound of docs/losses.md, and exact results to hold it against."""

import itertools
import re

import mpmath
import numpy as np
import pytest
from mpmath import mpf

import fusedloss as fl

BOUND_IN_EPS = 4


def long_double(x):
    high = float(x)
    return np.longdouble(high) + (float(x - high) if np.isfinite(high) else 0)


def bits_needed(*numbers):
    """Enough for a Hessian as small as 1e-308 to show in second differences of the value."""
    exponent = max(abs(np.frexp(float(x))[1]) for x in numbers)
    return int(1500 + 6 * exponent + 3 * min(max(abs(float(x)) for x in numbers), 800))


def differentiate(function, z, step):
    below, middle, above = (mpf(function(z + k * step)) for k in (-1, 0, 1))
    return middle, (above - below) / (2 * step), (above - 2 * middle + below) / step**2


def mpmath_terms(row, y, z):
    """Value, gradient and Hessian, from the value alone."""

    def one(y, z):
        numbers = [y, z, *row.parameters.values()]
        with mpmath.workprec(bits_needed(*numbers)):
            parameters = {name: mpf(value) for name, value in row.parameters.items()}
            step = mpf(min(abs(x) for x in [*numbers, 1.0] if x)) * mpf(2) ** -120
            terms = differentiate(lambda at: row.exact(mpf(y), at, **parameters), mpf(z), step)
            return [long_double(term) for term in terms]

    return np.array(list(map(one, y.tolist(), z.tolist())), dtype=np.longdouble).T


def long_double_terms(row, y, z):
    """The reference's formula with eleven or more extra bits: quick enough for dense sweeps."""
    terms = row.build(fl.reference)._terms(y.astype(np.longdouble), z.astype(np.longdouble))
    return np.array(list(itertools.islice(terms, 3)), dtype=np.longdouble)


class Expected:
    """Exact results with their allowances: one ulp of an input, and the smallest normal number."""

    def __init__(self, row, y, z, terms_of):
        self.y, self.z, self.limits = y, z, np.finfo(z.dtype)
        with np.errstate(all="ignore"):
            self.exact = terms_of(row, y, z)
            moved = [(y, toward_half(z))] + ([] if row.has_labels else [(toward_half(y), z)])
            movement = np.fmax.reduce([abs(terms_of(row, *at) - self.exact) for at in moved])
            self.slack = np.nan_to_num(movement, posinf=0) + self.limits.tiny
            terms = row.largest_terms(
                y.astype(np.longdouble), z.astype(np.longdouble), **row.parameters
            )
            self.size = np.fmax(abs(self.exact), np.broadcast_arrays(*terms, y)[:3])

    def errors_in_eps(self, results):
        got = np.array(results, dtype=np.longdouble)
        with np.errstate(all="ignore"):
            exact = self.exact[: len(got)]
            excess = np.maximum(abs(got - exact) - self.slack[: len(got)], 0)
            errors = np.where(excess == 0, 0, excess / self.size[: len(got)] / self.limits.eps)
            overflows_alike = (abs(exact) > self.limits.max) & (
                got * np.sign(exact) > self.limits.max
            )
        return np.where(overflows_alike, 0, np.nan_to_num(errors, nan=np.inf))

    def check(self, results):
        errors = self.errors_in_eps(results)
        term, i = np.unravel_index(errors.argmax(), errors.shape)
        assert errors[term, i] <= BOUND_IN_EPS, (
            f"derivative {term} at y={self.y[i]!r}, z={self.z[i]!r} is {results[term][i]!r}, "
            f"not {self.exact[term, i]}: off by {errors[term, i]:.3g} eps"
        )


def toward_half(x):
    return np.nextafter(x, x.dtype.type(0.5))


def assert_close(got, expected, dtype, eps=BOUND_IN_EPS):
    """Relative to each expected number, with no absolute tolerance."""
    np.testing.assert_allclose(
        np.asarray(got, np.float64), expected, rtol=eps * np.finfo(dtype).eps, atol=0
    )


def assert_same_bits(got, expected):
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_array_equal(a, b)


def assert_agree(got, expected, dtype):
    """Within rounding of the largest entry; the accuracy tests hold each entry to its own size."""
    for a, b in zip(got, expected, strict=True):
        assert np.shape(a) == np.shape(b)
        bound = 16 * np.finfo(dtype).eps * np.abs(b).max(initial=0) + np.finfo(dtype).tiny
        assert np.abs(np.asarray(a, np.float64) - b).max(initial=0) <= bound


def raises(text, kind=ValueError):
    return pytest.raises(kind, match=re.escape(text))
