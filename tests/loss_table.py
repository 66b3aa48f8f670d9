"""One row per pointwise loss and parameter setting, with its value in mpmath."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest
from mpmath import cosh, exp, log, log1p, mpf, sqrt

import fusedloss as fl
import samples


@dataclass(frozen=True, eq=False)
class Row:
    name: str
    exact: Callable  # of y, z and the parameters, as mpf
    inputs: Callable  # see samples.py
    parameters: dict = field(default_factory=dict)
    # Where a result changes sign: the largest term of the value, the gradient and the Hessian.
    largest_terms: Callable = lambda y, z, **_: (0, 0, 0)

    def __repr__(self):
        return self.name + "".join(f"-{value}" for value in self.parameters.values())

    def build(self, lib=fl):
        return getattr(lib, self.name)(**self.parameters)

    @property
    def has_labels(self):
        return self.inputs in (samples.margins, samples.soft_margins, samples.probabilities)

    def draw(self, shape, dtype=np.float64, spread="ordinary", seed=0):
        rng = np.random.default_rng(seed)
        y, z = self.inputs(samples.Magnitudes(rng, int(np.prod(shape)), dtype, spread))
        return y.astype(dtype).reshape(shape), z.astype(dtype).reshape(shape)


def margin(y, z):
    return z if y > 0 else -z


def softplus(x):
    return max(x, 0) + log1p(exp(-abs(x)))


def huber(y, z, delta):
    return (z - y) ** 2 / 2 if abs(z - y) <= delta else delta * (abs(z - y) - delta / 2)


def pseudo_huber(y, z, delta):
    return delta**2 * (sqrt(1 + ((z - y) / delta) ** 2) - 1)


def cauchy(y, z, scale):
    return log1p(((z - y) / scale) ** 2)


def pinball(y, z, quantile):
    return quantile * max(y - z, 0) + (1 - quantile) * max(z - y, 0)


def asymmetric_square(y, z, expectile):
    return (expectile if z < y else 1 - expectile) * (z - y) ** 2


def modified_huber(y, z):
    return max(1 - margin(y, z), 0) ** 2 if margin(y, z) >= -1 else -4 * margin(y, z)


def logistic(y, z):
    return y * softplus(-z) + (1 - y) * softplus(z)


def focal(y, z, gamma, alpha=None):
    weight = 1 if alpha is None else alpha if y > 0 else 1 - alpha
    return weight * exp(-gamma * softplus(margin(y, z))) * softplus(-margin(y, z))


def cross_entropy(y, z, eps=0):
    p = min(max(z, eps), 1 - eps)
    return -(y * log(p) if y > 0 else 0) - ((1 - y) * log1p(-p) if y < 1 else 0)


def log_link(y, z, power):
    rising = z if power == 2 else exp((2 - power) * z) / (2 - power)
    return rising - y * (z if power == 1 else exp((1 - power) * z) / (1 - power))


def deviance(y, z, power):
    if power == 0:
        return (y - z) ** 2
    if power == 1:
        return 2 * ((y * log(y / z) if y > 0 else 0) - y + z)
    if power == 2:
        return 2 * (log(z / y) + y / z - 1)
    a, b = 2 - power, 1 - power
    return 2 * (max(y, mpf(0)) ** a / (a * b) - y * z**b / b + z**a / a)


# The largest terms take and give NumPy long doubles.
def cauchy_terms(y, z, scale):
    scale = np.longdouble(scale)
    return 0, 0, 2 * scale**2 / (scale**2 + (z - y) ** 2) ** 2


def logistic_terms(y, z):
    return 0, np.minimum(y, 1 - y), 0


def cross_entropy_terms(y, z, eps=0):
    return 0, np.minimum(y / z, (1 - y) / (1 - z)), 0


def focal_terms(y, z, gamma, alpha=None):
    m = np.where(y > 0, z, -z)
    log_p, log_q = -np.logaddexp(0, -m), -np.logaddexp(0, m)
    return 0, 0, np.exp(log_p + (gamma + 1) * log_q) * gamma * -log_p


def log_link_terms(y, z, power):
    a, b = 2 - power, 1 - power
    rising, falling = np.exp(a * z), np.abs(y) * np.exp(b * z)
    value = np.minimum(np.abs(rising / a if a else z), np.abs(falling / b if b else y * z))
    return value, np.minimum(rising, falling), np.minimum(abs(a) * rising, abs(b) * falling)


def deviance_terms(y, z, power):
    return 0, 0, 2 * z**-power * np.minimum(abs(1 - power), np.abs(power * y / z))


def tweedie_rows(name, exact, terms, draw, powers):
    return [Row(name, exact, draw(power), {"power": power}, terms) for power in powers]


def fixed_power(function, power):
    return lambda y, z: function(y, z, power)


ROWS = [
    Row("SquaredError", lambda y, z: (z - y) ** 2, samples.residuals),
    Row("AbsoluteError", lambda y, z: abs(z - y), samples.residuals),
    *(Row("Huber", huber, samples.residuals, {"delta": d}) for d in (1.0, 0.3, 1e-25)),
    *(
        Row("PseudoHuber", pseudo_huber, samples.residuals, {"delta": d})
        for d in (1.0, 0.3, 1e-18, 1e18, 1e200)
    ),
    Row("LogCosh", lambda y, z: log(cosh(z - y)), samples.residuals),
    *(
        Row("Cauchy", cauchy, samples.residuals, {"scale": s}, cauchy_terms)
        for s in (1.0, 0.3, 1e-17, 1e17, 1e-200)
    ),
    Row("Quantile", pinball, samples.residuals, {"quantile": 0.9}),
    Row("Expectile", asymmetric_square, samples.residuals, {"expectile": 0.2}),
    Row(
        "EpsilonInsensitive",
        lambda y, z, epsilon: max(abs(z - y) - epsilon, 0),
        samples.residuals,
        {"epsilon": 0.1},
    ),
    Row(
        "SquaredEpsilonInsensitive",
        lambda y, z, epsilon: max(abs(z - y) - epsilon, 0) ** 2,
        samples.residuals,
        {"epsilon": 0.1},
    ),
    Row("ZeroOne", lambda y, z: int((z > 0) != (y > 0)), samples.margins),
    Row("Perceptron", lambda y, z: max(-margin(y, z), 0), samples.margins),
    Row("Hinge", lambda y, z: max(1 - margin(y, z), 0), samples.margins),
    Row("SquaredHinge", lambda y, z: max(1 - margin(y, z), 0) ** 2, samples.margins),
    Row("ModifiedHuber", modified_huber, samples.margins),
    Row("Exponential", lambda y, z: exp(-margin(y, z)), samples.margins),
    Row("Logistic", logistic, samples.soft_margins, {}, logistic_terms),
    *(
        Row("Focal", focal, samples.margins, parameters, focal_terms)
        for parameters in (
            {"gamma": 2.0},
            {"gamma": 2.0, "alpha": 0.25},
            {"gamma": 0.0},
            {"gamma": 0.5, "alpha": 0.7},
            {"gamma": 5.0},
        )
    ),
    *(
        Row(
            "BinaryCrossEntropy",
            cross_entropy,
            samples.probabilities,
            {"eps": eps},
            cross_entropy_terms,
        )
        for eps in (0.0, 1e-15, 0.01)
    ),
    Row(
        "PoissonLogLink",
        fixed_power(log_link, 1),
        samples.log_means(1),
        {},
        fixed_power(log_link_terms, 1),
    ),
    Row(
        "GammaLogLink",
        fixed_power(log_link, 2),
        samples.log_means(2),
        {},
        fixed_power(log_link_terms, 2),
    ),
    *tweedie_rows(
        "TweedieLogLink",
        log_link,
        log_link_terms,
        samples.log_means,
        (-1.0, 0.0, 1.0, 1.2, 1.5, 1.99, 2.0, 3.0),
    ),
    *tweedie_rows(
        "TweedieDeviance",
        deviance,
        deviance_terms,
        samples.means,
        (-1.0, 0.0, 1.0, 1.01, 1.3, 1.5, 1.99, 2.0, 3.0),
    ),
    Row(
        "SquaredLogError",
        lambda y, z: (log1p(z) - log1p(y)) ** 2,
        samples.above_minus_one,
        {},
        lambda y, z: (0, 0, 2 / (1 + z) ** 2),
    ),
    Row(
        "AbsolutePercentageError",
        lambda y, z: abs(z - y) / max(abs(y), mpf(2) ** -52),
        samples.residuals,
    ),
]

# RMSE is a cost, so of one sample it is the absolute error.
RMSE = Row("RootMeanSquaredError", lambda y, z: abs(z - y), samples.residuals)
ONE_ROW_PER_CLASS = list({row.name: row for row in [*reversed(ROWS), RMSE]}.values())

each_row = pytest.mark.parametrize("row", ROWS, ids=repr)
each_row_and_rmse = pytest.mark.parametrize("row", [*ROWS, RMSE], ids=repr)
each_class = pytest.mark.parametrize("row", ONE_ROW_PER_CLASS, ids=repr)
each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64], ids=["f32", "f64"])
