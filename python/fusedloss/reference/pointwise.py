"""The pointwise formulas. Pickles name this module."""

from typing import Any

import numpy as np

from fusedloss import losses
from fusedloss._inputs import Array
from fusedloss.reference._engine import INFINITE, PointwiseReference, Terms, reduce


def _sign_of_label(y: Array) -> Array:
    return np.where(y > 0, 1.0, -1.0)


def _log_ratio(a: Array, b: Array, difference: Array) -> Array:
    """log(a / b) given a - b, accurate near a = b too."""
    size = np.log1p(np.abs(difference) / np.minimum(a, b))
    if size.dtype == np.longdouble:
        size = np.where(np.maximum(a, b) >= INFINITE, np.sqrt(INFINITE), size)
    return np.copysign(size, difference)


class SquaredError(PointwiseReference, losses.SquaredError):
    def _terms(self, y: Array, z: Array) -> Terms:
        r = z - y
        yield r * r
        yield 2 * r
        yield np.full_like(r, 2)


class RootMeanSquaredError(PointwiseReference, losses.RootMeanSquaredError):
    def _terms(self, y: Array, z: Array) -> Terms:
        r = z - y
        yield r * r
        yield r
        yield np.ones_like(r)

    def _reduce(self, terms: list[Array], weight: Array | None, reduction: str) -> list[Any]:
        mean_square, *halves = reduce(terms, weight, reduction)
        root = np.sqrt(mean_square)
        divisor = root if root > 0 else np.inf
        results = [root]
        if len(halves) > 0:
            results.append(halves[0] / divisor)
        if len(halves) > 1:
            results.append(np.maximum(halves[1] - results[1] ** 2, 0) / divisor)
        return results


class AbsoluteError(PointwiseReference, losses.AbsoluteError):
    def _terms(self, y: Array, z: Array) -> Terms:
        r = z - y
        yield np.abs(r)
        yield np.sign(r)
        yield np.zeros_like(r)


class Huber(PointwiseReference, losses.Huber):
    def _terms(self, y: Array, z: Array) -> Terms:
        r = z - y
        clipped = np.clip(r, -self.delta, self.delta)
        yield clipped * (r - clipped / 2)
        yield clipped
        yield clipped == r


class PseudoHuber(PointwiseReference, losses.PseudoHuber):
    def _terms(self, y: Array, z: Array) -> Terms:
        r = z - y
        square = 1 + (r / self.delta) ** 2
        root = np.sqrt(square)
        yield r * r / (1 + root)
        yield r / root
        yield 1 / (square * root)


class LogCosh(PointwiseReference, losses.LogCosh):
    def _terms(self, y: Array, z: Array) -> Terms:
        r = z - y
        size = np.abs(r)
        # cosh r = 1 + 2 sinh(r / 2)^2, and past 30 its logarithm has slope 1.
        near = np.minimum(size, 30)
        yield np.log1p(2 * np.sinh(near / 2) ** 2) + (size - near)
        yield np.tanh(r)
        yield 1 / np.cosh(r) ** 2


class Cauchy(PointwiseReference, losses.Cauchy):
    def _terms(self, y: Array, z: Array) -> Terms:
        u = (z - y) / self.scale
        total = 1 + u * u
        yield np.where(np.abs(z) >= INFINITE, np.inf, np.log1p(u * u))
        yield 2 * u / total / self.scale
        yield 2 * (1 - u * u) / total / total / self.scale / self.scale


class Quantile(PointwiseReference, losses.Quantile):
    def _terms(self, y: Array, z: Array) -> Terms:
        r = z - y
        level = np.asarray(self.quantile)
        slope = (r > 0) * (1 - level) - (r < 0) * level
        yield slope * r
        yield slope
        yield np.zeros_like(r)


class Expectile(PointwiseReference, losses.Expectile):
    def _terms(self, y: Array, z: Array) -> Terms:
        r = z - y
        weight = np.where(r < 0, self.expectile, 1 - self.expectile)
        yield weight * r * r
        yield 2 * weight * r
        yield 2 * weight


class EpsilonInsensitive(PointwiseReference, losses.EpsilonInsensitive):
    def _terms(self, y: Array, z: Array) -> Terms:
        r = z - y
        excess = r - np.clip(r, -self.epsilon, self.epsilon)
        yield np.abs(excess)
        yield np.sign(excess)
        yield np.zeros_like(r)


class SquaredEpsilonInsensitive(PointwiseReference, losses.SquaredEpsilonInsensitive):
    def _terms(self, y: Array, z: Array) -> Terms:
        r = z - y
        excess = r - np.clip(r, -self.epsilon, self.epsilon)
        yield excess * excess
        yield 2 * excess
        yield 2.0 * ((excess != 0) | (self.epsilon == 0))


class ZeroOne(PointwiseReference, losses.ZeroOne):
    def _terms(self, y: Array, z: Array) -> Terms:
        yield (z > 0) != (y > 0)
        yield np.zeros_like(z)
        yield np.zeros_like(z)


class Perceptron(PointwiseReference, losses.Perceptron):
    def _terms(self, y: Array, z: Array) -> Terms:
        s = _sign_of_label(y)
        m = s * z
        yield np.maximum(-m, 0)
        yield -s * (m <= 0)
        yield np.zeros_like(z)


class Hinge(PointwiseReference, losses.Hinge):
    def _terms(self, y: Array, z: Array) -> Terms:
        s = _sign_of_label(y)
        m = s * z
        yield np.maximum(1 - m, 0)
        yield -s * (m < 1)
        yield np.zeros_like(z)


class SquaredHinge(PointwiseReference, losses.SquaredHinge):
    def _terms(self, y: Array, z: Array) -> Terms:
        s = _sign_of_label(y)
        shortfall = np.maximum(1 - s * z, 0)
        yield shortfall * shortfall
        yield -2 * s * shortfall
        yield 2.0 * (shortfall > 0)


class ModifiedHuber(PointwiseReference, losses.ModifiedHuber):
    def _terms(self, y: Array, z: Array) -> Terms:
        s = _sign_of_label(y)
        m = s * z
        shortfall = np.clip(1 - m, 0, 2)
        yield np.where(m >= -1, shortfall * shortfall, -4 * m)
        yield -2 * s * shortfall
        yield 2.0 * ((m >= -1) & (m < 1))


class Exponential(PointwiseReference, losses.Exponential):
    def _terms(self, y: Array, z: Array) -> Terms:
        s = _sign_of_label(y)
        value = np.exp(-s * z)
        yield value
        yield -s * value
        yield value


class Logistic(PointwiseReference, losses.Logistic):
    def _terms(self, y: Array, z: Array) -> Terms:
        positive = np.maximum(y, 0)
        # The target's mass on the class that the score does not favour.
        against = np.where(z >= 0, 1 - positive, positive)
        size = np.abs(z)
        e = np.exp(-size)
        yield np.log1p(e) + against * size
        slope = against - e / (1 + e)
        yield np.where(z >= 0, slope, -slope)
        yield e / (1 + e * (2 + e))


class Focal(PointwiseReference, losses.Focal):
    _needs_long_double = True

    def _terms(self, y: Array, z: Array) -> Terms:
        s = _sign_of_label(y)
        m = s * z
        p, q = 1 / (1 + np.exp(-m)), 1 / (1 + np.exp(m))
        log_loss = np.logaddexp(0, -m)
        modulation = np.exp(-self.gamma * np.logaddexp(0, m))
        if self.alpha is not None:
            modulation = modulation * np.where(s > 0, self.alpha, 1 - self.alpha)
        yield modulation * log_loss
        yield -s * modulation * (self.gamma * p * log_loss + q)
        bend = self.gamma * log_loss * (self.gamma * p - q) + (2 * self.gamma + 1) * q
        yield modulation * p * bend


class BinaryCrossEntropy(PointwiseReference, losses.BinaryCrossEntropy):
    def _terms(self, y: Array, z: Array) -> Terms:
        positive = np.maximum(y, 0)
        negative = 1 - positive
        # Each side is clipped by itself, since 1 - eps may round to 1.
        p, q = np.clip(z, self.eps, 1 - self.eps), np.clip(1 - z, self.eps, 1 - self.eps)
        # A class with no mass adds nothing, even at a probability of 0.
        p_used, q_used = np.where(positive > 0, p, 1), np.where(negative > 0, q, 1)
        with np.errstate(divide="ignore"):
            log_p = np.where(p_used > 0.5, np.log1p(-q), np.log(p_used))
            log_q = np.where(q_used > 0.5, np.log1p(-p), np.log(q_used))
        yield -positive * np.where(positive > 0, log_p, 0) - negative * np.where(
            negative > 0, log_q, 0
        )
        is_clipped = (np.minimum(z, 1 - z) <= self.eps) & (self.eps > 0)
        yield np.where(is_clipped, 0, negative / q_used - positive / p_used)
        yield np.where(is_clipped, 0, negative / q_used**2 + positive / p_used**2)


def _poisson_terms(y: Array, z: Array) -> Terms:
    mean = np.exp(z)
    yield mean - y * z
    yield mean - y
    yield mean


def _gamma_terms(y: Array, z: Array) -> Terms:
    ratio = y * np.exp(-z)
    yield z + ratio
    yield 1 - ratio
    yield ratio


class PoissonLogLink(PointwiseReference, losses.PoissonLogLink):
    def _terms(self, y: Array, z: Array) -> Terms:
        return _poisson_terms(y, z)


class GammaLogLink(PointwiseReference, losses.GammaLogLink):
    def _terms(self, y: Array, z: Array) -> Terms:
        return _gamma_terms(y, z)


class TweedieLogLink(PointwiseReference, losses.TweedieLogLink):
    _needs_long_double = True

    def _terms(self, y: Array, z: Array) -> Terms:
        if self.power in (1, 2):
            yield from _poisson_terms(y, z) if self.power == 1 else _gamma_terms(y, z)
            return
        a, b = 2 - np.longdouble(self.power), 1 - np.longdouble(self.power)
        # The exponential that dominates is factored out, so overflow never meets overflow.
        is_rising = (z > 0) | (y == 0)
        scale, e = np.exp(np.where(is_rising, a, b) * z), np.exp(-np.abs(z))
        rising, falling = np.where(is_rising, 1, e), np.where(is_rising, y * e, y)
        yield scale * (rising / a - falling / b)
        yield scale * (rising - falling)
        yield scale * (rising * a - falling * b)


class TweedieDeviance(PointwiseReference, losses.TweedieDeviance):
    _needs_long_double = True

    def _terms(self, y: Array, z: Array) -> Terms:
        if self.power == 0:
            yield from SquaredError()._terms(y, z)
            return
        a, b = 2 - np.longdouble(self.power), 1 - np.longdouble(self.power)
        d, scale = (y - z) / z, z**b
        log_ratio = _log_ratio(np.where(y > 0, y, z), z, np.where(y > 0, y - z, 0))
        if self.power == 1:
            half = y * log_ratio - (y - z)
        elif self.power == 2:
            half = d - log_ratio
        else:
            near = scale * z * (np.expm1(a * log_ratio) - a * d) / (a * b)
            far = np.maximum(y, 0) ** a / (a * b) + scale * (z / a - y / b)
            half = np.where(np.abs(d) < 0.9, near, far)
        # Those forms still cancel as d goes to 0, where the binomial series takes over.
        series = np.ones_like(d)
        for k in range(11, 1, -1):
            series = 1 + series * d * (a - k) / (k + 1)
        half = np.where(np.abs(d) * max(1, abs(a)) < 0.01, scale * z * d * d / 2 * series, half)
        yield np.where((z >= INFINITE) & (a > 0), np.inf, 2 * half)
        yield np.where((z >= INFINITE) & (b < 0), 0, -2 * d * scale)
        yield 2 * (b + self.power * y / z) * scale / z


class SquaredLogError(PointwiseReference, losses.SquaredLogError):
    def _terms(self, y: Array, z: Array) -> Terms:
        error = _log_ratio(1 + z, 1 + y, z - y)
        yield error * error
        yield 2 * error / (1 + z)
        yield 2 * (1 - error) / (1 + z) ** 2


class AbsolutePercentageError(PointwiseReference, losses.AbsolutePercentageError):
    def _terms(self, y: Array, z: Array) -> Terms:
        r, size = z - y, np.maximum(np.abs(y), np.finfo(np.float64).eps)
        yield np.abs(r) / size
        yield np.sign(r) / size
        yield np.zeros_like(r)
