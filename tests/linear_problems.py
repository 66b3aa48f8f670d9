"""Seeded linear problems for every loss that takes raw scores."""

import numpy as np

import fusedloss as fl

SMOOTH = [
    fl.SquaredError(),
    fl.RootMeanSquaredError(),
    fl.Huber(0.5),
    fl.PseudoHuber(0.5),
    fl.LogCosh(),
    fl.Expectile(0.9),
    fl.SquaredEpsilonInsensitive(0.5),
    fl.SquaredHinge(),
    fl.ModifiedHuber(),
    fl.Exponential(),
    fl.Logistic(),
    fl.Focal(),
    fl.PoissonLogLink(),
    fl.GammaLogLink(),
    fl.TweedieLogLink(1.3),
    fl.SoftmaxCrossEntropy(),
    fl.SoftmaxCrossEntropy(0.1, [1, 2, 0.5]),
]
PIECEWISE_LINEAR = [
    fl.AbsoluteError(),
    fl.Quantile(0.9),
    fl.Quantile([0.1, 0.6]),
    fl.EpsilonInsensitive(0.5),
    fl.Hinge(),
    fl.MulticlassHinge(),
]
PENALTIES = [None, fl.L2(0.02), fl.L1(0.03), fl.ElasticNet(0.05, 0.4)]


def has_classes(loss):
    return isinstance(loss, fl.SoftmaxCrossEntropy | fl.MulticlassHinge)


def problem(loss, rows=120, columns=5, seed=0, classes=3):
    """Correlated features, of which every other one matters."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    scores = X[:, ::2] @ rng.normal(size=((columns + 1) // 2, classes)) / np.sqrt(columns) + 0.3
    if has_classes(loss):
        return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    z = scores[:, 0]
    if loss._traits.has_labels:
        return X, (z + rng.logistic(size=rows) > 0).astype(int)
    return X, rng.gamma(
        2, np.exp(z)
    ) if loss._traits.family.kind == "log mean" else z + rng.standard_t(3, rows)


def flat(fit, fit_intercept=True):
    return (
        np.c_[np.atleast_2d(fit.coef), np.atleast_1d(fit.intercept)].ravel()
        if fit_intercept
        else fit.coef.ravel()
    )
