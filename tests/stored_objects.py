"""One of every public object, and what can be seen of each.

Run under a release, this writes that release's pickles: `python tests/stored_objects.py FILE`.
"""

import datetime
import inspect
import pickle
import sys

import dask.array as da
import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LinearRegression

import fusedloss as fl
from fusedloss import criteria, metrics, plot
from fusedloss.adapters import dask, jax, lightgbm, xgboost
from fusedloss.adapters import sklearn as estimators
from fusedloss.adapters import torch as torch_adapter

X = np.sin(np.arange(36.0) ** 2).reshape(12, 3)
AMOUNTS, LABELS, CLASSES = 1.5 + np.cos(np.arange(12.0)), np.arange(12) % 2, np.arange(12) % 3
CHANCES = np.exp(X) / np.exp(X).sum(axis=1, keepdims=True)
MODELS = {"a": X[:, 0], "b": X[:, 1]}
HOSTS = (dask, jax, lightgbm, xgboost, estimators, torch_adapter)


def exported(module):
    members = {name: getattr(module, name) for name in module.__all__}
    return {f"{module.__name__}.{name}": x for name, x in members.items() if callable(x)}


def losses_and_penalties(lib):
    classes = [x for x in exported(lib).values() if inspect.isclass(x) and x is not fl.Loss]
    yield from (x() for x in classes if issubclass(x, fl.Loss))
    yield from (lib.Huber(2), lib.Focal(1.5, 0.25), lib.Quantile([0.1, 0.5, 0.9]))
    yield lib.SoftmaxCrossEntropy(0.1, [1, 2, 3], -100)
    yield from (lib.L1(0.1), lib.L2(0.2), lib.ElasticNet(0.3, 0.4))


def objectives(lib):
    yield lib.LinearObjective(X, AMOUNTS, fl.RootMeanSquaredError(), fl.L2(0.1), AMOUNTS)
    yield lib.LinearObjective(X, CLASSES, fl.SoftmaxCrossEntropy(0.1, [1, 2, 3]), fl.L1(0.01))
    yield lib.LinearObjective(X, AMOUNTS, fl.Quantile([0.2, 0.8]), fit_intercept=False)


def results():
    days = [datetime.date(2024, 1, 1 + k % 2) for k in range(12)]
    by = {"shop": ["b", None, "a"] * 4, "day": days, "hour": np.array(CLASSES, "M8[h]")}
    ridge = fl.LinearObjective(X, AMOUNTS, "mse", fl.L2(0.1))
    yield fl.evaluate(AMOUNTS, MODELS, ["rmse", "huber"], AMOUNTS, by)
    yield fl.evaluate(AMOUNTS, MODELS, "mae", by=pd.Categorical.from_codes(LABELS, ["y", "z"]))
    yield fl.evaluate(CLASSES, X, [fl.SoftmaxCrossEntropy(0, [1, 2, 3]), "multiclass_hinge"])
    yield fl.compare(AMOUNTS, MODELS, "mae")
    yield fl.bias_variance(AMOUNTS, X.T, "mse")
    yield from (ridge.minimize(), ridge.path(3, 2), fl.ConvergenceWarning("stalled"))
    yield criteria.best_split(X, LABELS)
    yield criteria.categorical_nb(np.where(X > 0, "up", "down"), np.array(["n", "y"])[LABELS])
    yield criteria.gaussian_nb(X, CLASSES)
    yield criteria.adaboost_step(LABELS, X[:, 0])
    yield criteria.leaf_constants("mae", AMOUNTS, X[:, 0], CLASSES)


def adapters():
    for host in (lightgbm, xgboost):
        yield from (host.objective("logistic"), host.metric("rmse", raw=True))
    yield torch_adapter.wrap("huber", "sum")
    yield from (estimators.scorer("huber"), estimators.as_loss("log_cosh"))
    yield estimators.LinearRegressor(fl.Huber(), fl.L2(0.1)).fit(X, AMOUNTS)
    yield estimators.LinearRegressorCV(strengths=2, cv=2).fit(X, AMOUNTS)
    yield estimators.LinearClassifier(penalty=fl.L2(0.1)).fit(X, CLASSES)
    yield estimators.LinearClassifierCV(strengths=[0.1, 1], cv=2).fit(X, LABELS)
    yield dask.LinearObjective(da.from_array(X, (6, 3)), AMOUNTS, "mse")
    with estimators.accelerate() as usage:
        yield usage


def instances():
    for lib in (fl, fl.reference):
        yield from losses_and_penalties(lib)
        yield from objectives(lib)
    yield from results()
    yield from adapters()


def functions_and_classes():
    """Pickles hold these by name, as in a stored `make_scorer(fl.metrics.log_loss)`."""
    modules = (fl, fl.reference, criteria, metrics, plot, *HOSTS)
    return {name: x for module in modules for name, x in exported(module).items()}


def use(thing):
    """What a caller gets from it."""
    kind = type(thing).__name__
    if isinstance(thing, fl.Loss):
        has_columns = "Softmax" in kind or "Categorical" in kind or "Multiclass" in kind
        has_levels = isinstance(getattr(thing, "quantile", 0), tuple)
        z = CHANCES if has_columns or has_levels else CHANCES[:, 0]
        return thing.value_grad_hess(X if kind == "SoftmaxKL" else np.ones(12), z)
    if isinstance(thing, fl.Penalty):
        return thing.value_and_grad(X), thing.prox(X)
    if kind == "LinearObjective":
        w = np.cos(np.arange(thing.n_params))
        return thing(w), thing.value_and_grad(w), thing.hessp(w, w), thing.hessian(w)
    if kind == "Report":
        return [(x.groups, x.mean, x.stderr, x.total, x.count) for x in (thing, thing + thing)]
    if kind in ("CategoricalModel", "GaussianModel"):
        features = X if kind == "GaussianModel" else np.where(X > 0, "up", "down")
        return thing.joint_log_likelihood(features), thing.cost(features, thing.classes[LABELS])
    if kind in ("Objective", "Metric"):
        return thing(LABELS, X[:, 0])
    if kind == "Wrapped":
        return thing(torch.tensor(X[:, 0]), torch.tensor(AMOUNTS)).item()
    if kind == "Scorer":
        return thing(LinearRegression().fit(X, AMOUNTS), X, AMOUNTS)
    if kind == "BoostedLoss":
        return thing(AMOUNTS, X[:, 0]), thing.fit_intercept_only(AMOUNTS)
    if hasattr(thing, "predict"):
        return thing.predict(X), thing.coef_
    return thing if isinstance(thing, tuple) else (vars(thing), getattr(thing, "args", ()))


def flat(value):
    """Its numbers and texts, in order."""
    if isinstance(value, dict | np.ndarray):
        value = list(value.items()) if isinstance(value, dict) else value.ravel().tolist()
    if isinstance(value, list | tuple):
        return [item for part in value for item in flat(part)]
    return [float(value) if isinstance(value, int | float | np.number) else str(value)]


if __name__ == "__main__":
    stored = {
        "instances": [(type(x).__name__, pickle.dumps(x, 4), flat(use(x))) for x in instances()],
        "names": {name: pickle.dumps(x, 4) for name, x in functions_and_classes().items()},
    }
    with open(sys.argv[1], "wb") as file:
        pickle.dump(stored, file, 4)
