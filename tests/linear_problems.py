"""Seeded linear problems for every loss that takes raw scores."""

import numpy as np

import fusedloss as fl
from fusedloss.losses import CATALOGUE

# The parameters to try where the defaults would be too easy.
PARAMETERS = {
    "Huber": [(0.5,)],
    "PseudoHuber": [(0.5,)],
    "Quantile": [(0.9,), ([0.1, 0.6],)],
    "Expectile": [(0.9,)],
    "EpsilonInsensitive": [(0.5,)],
    "SquaredEpsilonInsensitive": [(0.5,)],
    "TweedieLogLink": [(1.3,)],
    "SoftmaxCrossEntropy": [(), (0.1, [1, 2, 0.5])],
}
EVERY_LOSS = [loss(*x) for name, loss in CATALOGUE.items() for x in PARAMETERS.get(name, [()])]
TRAINABLE = [
    x
    for x in EVERY_LOSS
    if x._traits.family.takes == "raw scores" and not x._traits.why_untrainable
]
SMOOTH = [loss for loss in TRAINABLE if not loss._traits.pieces]
PIECEWISE_LINEAR = [loss for loss in TRAINABLE if loss._traits.pieces]
PENALTIES = [None, fl.L2(0.02), fl.L1(0.03), fl.ElasticNet(0.05, 0.4)]


def has_classes(loss):
    return loss._traits.classes is not None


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
