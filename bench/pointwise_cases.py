"""The pointwise losses that are timed, with their data and their scikit-learn counterparts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from sklearn._loss import loss as sk

SIZES = {"1e3": 1_013, "1e5": 100_003, "1e7": 10_000_019}
each_size = pytest.mark.parametrize("size", SIZES)
each_float = pytest.mark.parametrize("dtype", ["float32", "float64"])


def regression(rng, n):
    y = rng.normal(size=n)
    return y, y + rng.normal(size=n)


def signs(rng, n):
    s = np.where(rng.random(n) < 0.4, 1.0, -1.0)
    return s, s + 1.5 * rng.normal(size=n)


def logits(rng, n):
    s, z = signs(rng, n)
    return (s + 1) / 2, z


def probabilities(rng, n):
    y, z = logits(rng, n)
    return y, 1 / (1 + np.exp(-z))


def log_means(rng, n):
    z = rng.normal(size=n)
    return rng.gamma(2, np.exp(z) / 2), z


def means(rng, n):
    y, z = log_means(rng, n)
    return y, np.exp(z)


class Case(NamedTuple):
    spec: str  # for get_loss
    formula: str  # in traced_formulas
    data: Callable
    sklearn: Callable | None = None
    sklearn_scale: float = 1.0

    def arrays(self, n, dtype):
        return [array.astype(dtype) for array in self.data(np.random.default_rng(n), n)]


def plain(name, data, *sklearn):
    return Case(name, name.partition(":")[0], data, *sklearn)


def identity_link(power):
    return lambda: sk.HalfTweedieLossIdentity(power=power), 2.0


CASES = [
    plain("squared_error", regression, sk.HalfSquaredError, 2.0),
    plain("root_mean_squared_error", regression),
    plain("absolute_error", regression, sk.AbsoluteError),
    plain("huber", regression, lambda: sk.HuberLoss(delta=1.0)),
    plain("pseudo_huber", regression),
    plain("log_cosh", regression),
    plain("cauchy", regression),
    plain("quantile:quantile=0.9", regression, lambda: sk.PinballLoss(quantile=0.9)),
    plain("expectile:expectile=0.8", regression),
    plain("epsilon_insensitive", regression),
    plain("squared_epsilon_insensitive", regression),
    plain("zero_one", signs),
    plain("perceptron", signs),
    plain("hinge", signs),
    plain("squared_hinge", signs),
    plain("modified_huber", signs),
    plain("exponential", signs),
    plain("logistic", logits, sk.HalfBinomialLoss),
    plain("focal", signs),
    plain("binary_cross_entropy", probabilities),
    plain("poisson_log_link", log_means, sk.HalfPoissonLoss),
    plain("gamma_log_link", log_means, sk.HalfGammaLoss),
    Case("tweedie_log_link", "mid_tweedie_log_link", log_means, sk.HalfTweedieLoss),
    plain("tweedie_log_link:power=1.3", log_means, lambda: sk.HalfTweedieLoss(power=1.3)),
    Case("tweedie_deviance:power=1", "poisson_deviance", means, *identity_link(1)),
    plain("tweedie_deviance:power=1.3", means, *identity_link(1.3)),
    Case("tweedie_deviance", "mid_tweedie_deviance", means, *identity_link(1.5)),
    Case("tweedie_deviance:power=2", "gamma_deviance", means, *identity_link(2)),
    plain("squared_log_error", means),
    plain("absolute_percentage_error", regression),
]
