"""Penalties, links, and the path of a penalty's strength."""

import pickle

import numpy as np
import pytest
from sklearn.model_selection import TimeSeriesSplit

import fusedloss as fl
from linear_problems import PENALTIES, flat, problem

pytestmark = pytest.mark.filterwarnings("error::fusedloss.ConvergenceWarning")


@pytest.mark.parametrize("penalty", PENALTIES[1:], ids=repr)
@pytest.mark.parametrize(
    "loss", ["mse", "logistic", "softmax_cross_entropy", "quantile:quantile=0.2/0.7"]
)
def test_the_default_path_spans_the_best_strength(loss, penalty):
    loss = fl.get_loss(loss)
    X, y = problem(loss, 200, 20)
    path = fl.LinearObjective(X, y, loss, penalty).path(10, cv=3)
    assert path.strengths[0] > path.best_strength > path.strengths[-1]
    assert (np.diff(path.train_cost) < 1e-8).all()
    cold = fl.LinearObjective(X, y, loss, penalty._with_strength(path.best_strength)).minimize()
    assert path.best_fit.value == pytest.approx(cold.value, rel=1e-9)
    assert path.fits[0].coef.any() == isinstance(penalty, fl.L2)


def test_costs_are_those_of_fits_to_the_folds():
    X, y = problem(loss := fl.PoissonLogLink())
    weight = np.arange(120) % 5
    splits = [(np.r_[:80, :10], np.r_[80:120]), (np.r_[40:120], np.r_[:40])]
    path = fl.LinearObjective(X, y, loss, None, weight).path([0.1, 3], splits)
    for k, strength in enumerate([3, 0.1]):
        costs = []
        for split in splits:
            train, test = (
                fl.LinearObjective(X[rows], y[rows], loss, None, weight[rows]) for rows in split
            )
            w = flat(
                fl.LinearObjective(
                    X[split[0]], y[split[0]], loss, fl.L2(strength), weight[split[0]]
                ).minimize()
            )
            costs.append([train(w), test(w)])
        assert [path.train_cost[k], path.validation_cost[k]] == pytest.approx(
            np.mean(costs, axis=0)
        )
        assert path.validation_stderr[k] == pytest.approx(abs(costs[0][1] - costs[1][1]) / 2)


def test_warm_starts_save_iterations():
    X, y = problem(fl.Logistic())
    path = fl.LinearObjective(X, y, "logistic").path(np.geomspace(1e-2, 1e-4, 30), 2)
    cold = [
        fl.LinearObjective(X, y, "logistic", fl.L2(strength)).minimize()
        for strength in path.strengths
    ]
    assert sum(fit.n_iter for fit in path.fits) < 0.8 * sum(fit.n_iter for fit in cold)


def test_a_path_without_folds_or_with_a_splitter():
    X, y = problem(fl.Huber())
    objective, splitter = fl.LinearObjective(X, y, "huber", fl.L1(1)), TimeSeriesSplit(3)
    bare, by_splitter, by_pairs = (
        objective.path(4, x) for x in (None, splitter, splitter.split(X))
    )
    np.testing.assert_array_equal(by_splitter.validation_cost, by_pairs.validation_cost)
    np.testing.assert_array_equal(bare.fits[2].coef, by_pairs.fits[2].coef)
    assert bare.train_cost[2] == pytest.approx(
        fl.LinearObjective(X, y, "huber")(flat(bare.fits[2]))
    )
    with pytest.raises(ValueError, match="without cross-validation"):
        _ = bare.best_fit


@pytest.mark.parametrize("loss", ["softmax_cross_entropy", "multiclass_hinge"])
@pytest.mark.parametrize("rare", [0, 3])
def test_a_class_that_a_fold_never_sees_is_left_out_of_it(loss, rare):
    X, y = problem(fl.MulticlassHinge())
    labels, splits = np.append(y[:-1] + (rare == 0), rare), [(np.r_[:80], np.r_[80:120])]
    path = fl.LinearObjective(X, labels, loss).path([1, 0.01], splits)
    without = fl.LinearObjective(X, y, loss).path([1, 0.01], [(np.r_[:80], np.r_[80:119])])
    np.testing.assert_allclose(path.validation_cost, without.validation_cost, 1e-6)


def test_the_default_path_starts_where_only_free_columns_remain():
    X, y = problem(fl.Logistic())
    path = fl.LinearObjective(X, y, "logistic", fl.L1(1, [0, 2, 1, 1, 0.5])).path(30, None)
    assert [np.count_nonzero(fit.coef) > 1 for fit in path.fits[:2]] == [False, True]


def test_folds_are_stratified():
    X, y = problem(fl.Logistic())
    assert np.isfinite(
        fl.LinearObjective(X, np.arange(len(y)) < 2, "logistic").path([1], 2).validation_cost
    ).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "at least 2"),
        ({"cv": 200}, "fold 120 has no"),
        ({"cv": [([0], [999])]}, "indices of rows"),
        ({"strengths": [-1]}, ">= 0"),
        ({"tol": 0}, "tol must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        fl.LinearObjective(*problem(fl.Huber()), "mse").path(**{"strengths": 1, **options})


def test_penalties_alone():
    w = [3, -0.25, 0]
    for penalty, value, grad, prox in [
        (fl.L2(2), 9.0625, [6, -0.5, 0], [1.5, -0.125, 0]),
        (fl.L1(2), 6.5, [2, -2, 0], [2, 0, 0]),
        (fl.ElasticNet(4, 0.5), 15.5625, [8, -2.5, 0], [1, 0, 0]),
    ]:
        assert penalty(w) == penalty.value_and_grad(w)[0] == value
        assert (penalty.value_and_grad(w)[1].tolist(), penalty.prox(w, 0.5).tolist()) == (
            grad,
            prox,
        )
        assert pickle.loads(pickle.dumps(penalty)) == penalty != fl.L2(3)
    assert fl.L2(1e-300)([1e200]) == pytest.approx(5e99)
    with pytest.raises(ValueError, match=r"w\[1\] is NaN"):
        fl.L1(1).prox([1, np.nan])
    with pytest.raises(ValueError, match="strength must be"):
        fl.L2(-1)
