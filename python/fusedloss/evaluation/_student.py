"""Student's t distribution, for intervals without SciPy."""

import functools
import math

import numpy as np


def _beta_fraction(a: float, b: float, x: float, rest: float) -> float:
    """The regularised incomplete beta function, by its series of positive terms. rest = 1 - x."""
    n = np.arange(int(40 / rest) + 60)
    series = 1 + np.cumprod((a + b + n) / (a + 1 + n) * x).sum()
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return float(series * math.exp(a * math.log(x) + b * math.log(rest) - log_beta) / a)


def _both_tails(t: float, freedom: float) -> float:
    x, rest = freedom / (freedom + t * t), t * t / (freedom + t * t)
    if t < 3:
        return 1 - _beta_fraction(0.5, freedom / 2, rest, x)
    return _beta_fraction(freedom / 2, 0.5, x, rest)


@functools.lru_cache(256)
def critical_value(tails: float, freedom: float) -> float:
    """The t that |T| exceeds with probability `tails`, to about 8 digits."""
    from statistics import NormalDist  # slow to import

    z = -NormalDist().inv_cdf(tails / 2)
    # Abramowitz and Stegun, 26.7.5.
    terms = [
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    ]
    t = z + sum(term / freedom ** (k + 1) for k, term in enumerate(terms))
    if freedom > 1000 or t <= 0:
        return t
    log_peak = (
        math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2) - math.log(freedom * math.pi) / 2
    )
    # Newton's method on the logarithms of both, in which the tail is concave and nearly straight.
    for _ in range(50):
        found = _both_tails(t, freedom)
        density = math.exp(log_peak - (freedom + 1) / 2 * math.log1p(t * t / freedom))
        step = math.log(found / tails) * found / (2 * t * density)
        t *= math.exp(step)
        if abs(step) < 1e-6:
            break
    return t
