"""The example learners run, and reproduce published results and scikit-learn's."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn import datasets, linear_model, neighbors, tree

import adaboost
import c45
import cart
import fusedloss as fl
import gbdt
import least_squares
import naive_bayes
import nearest_neighbors
import perceptron
import support_vectors
from published import case

# For each script, what the numbers that it prints must satisfy.
CHECKS = {
    "adaboost": lambda bound, error: error < 0.02 < bound < 0.2,
    "c45": lambda *errors: max(errors) < 0.2,
    "cart": lambda r2: r2 > 0.2,
    "gbdt": lambda _, a, b, __, c, d, e, f: b < 0.7 * a and d < 0.8 * c and f < 0.2 * e,
    "least_squares": lambda r2: r2 == 0.518,
    "logistic_regression": lambda a, b, c, d: b <= a < b + 1e-3 and d <= c < d + 1e-3,
    "naive_bayes": lambda error: error < 0.12,
    "nearest_neighbors": lambda error: error < 0.05,
    "perceptron": lambda error: error == 0,
    "support_vectors": lambda error, mae: error < 0.02 and mae < 45,
}


@pytest.mark.parametrize(
    "script", sorted({x.stem for x in Path(cart.__file__).parent.glob("*.py")} - {"plots"})
)
def test_each_script_trains(script, capsys):
    runpy.run_path(str(Path(cart.__file__).with_stem(script)), run_name="__main__")
    assert CHECKS[script](*map(float, re.findall(r"\d+\.\d+", capsys.readouterr().out)))


def table(name):
    rows = case(name).to_numpy()
    return rows[:, :-1], rows[:, -1]


def test_quinlans_tennis():
    X, y = table("play_tennis.csv")
    assert fl.criteria.entropy(y) == pytest.approx(0.940, abs=5e-4)
    assert [fl.criteria.information_gain(y, x) for x in X.T] == pytest.approx(
        [0.2467, 0.0292, 0.1518, 0.0481], abs=5e-5
    )
    assert fl.criteria.gain_ratio(y, X[:, 0]) == pytest.approx(0.1564, abs=5e-5)
    root, cost = c45.grow(X, y)
    assert (root.feature, cost) == (0, 0)
    assert {value: child.feature for value, child in root.children.items()} == {
        "Overcast": None,
        "Rain": 3,
        "Sunny": 2,
    }
    assert c45.grow(X, y, alpha=4)[0].children is None


def test_li_hangs_loans():
    X, y = table("lihang_5_1.csv")
    assert fl.criteria.entropy(y) == pytest.approx(0.971, abs=5e-4)
    assert [fl.criteria.information_gain(y, x) for x in X.T] == pytest.approx(
        [0.083, 0.324, 0.420, 0.363], abs=5e-4
    )
    root, _ = c45.grow(X, y)
    assert (root.feature, root.children["no"].feature) == (2, 1)
    questions = [(j, value) for j, column in enumerate(X.T) for value in np.unique(column)]
    split = fl.criteria.best_split(
        np.column_stack([X[:, j] == value for j, value in questions]), y, "gini"
    )
    assert (questions[split.feature][0], round(fl.criteria.gini(y) - split.gain, 2)) == (2, 0.27)


def test_li_hangs_perceptron_and_svm():
    X, y = table("lihang_2_1.csv")
    w, b, updates = perceptron.train(X, y)
    assert (w.tolist(), b, updates) == ([1, 1], -3, 7)
    fit = support_vectors.svm(X, y, 1.0)
    assert [*fit.coef, fit.intercept] == pytest.approx([0.5, 0.5, -2])


@pytest.mark.parametrize(("smoothing", "joint"), [(0, [1 / 15, 1 / 45]), (1, [28 / 459, 5 / 153])])
def test_li_hangs_naive_bayes(smoothing, joint):
    classes, found = naive_bayes.joint_probabilities(
        *table("lihang_4_1.csv"), [[2, "S"]], smoothing
    )
    assert (classes.tolist(), found[0]) == ([-1, 1], pytest.approx(joint, rel=1e-14))


def test_li_hangs_adaboost():
    splits, steps, _ = zip(*adaboost.train(*table("lihang_8_1.csv"), 3), strict=True)
    assert [split.threshold for split in splits] == [2.5, 8.5, 5.5]
    np.testing.assert_allclose(
        [step[:2] for step in steps], [[0.3, 0.4236], [0.2143, 0.6496], [0.1818, 0.7520]], 0, 5e-5
    )


def test_li_hangs_boosted_stumps():
    X, y = table("lihang_8_2.csv")
    trees, scores = zip(*gbdt.train(fl.SquaredError(), X, y, 6, depth=1, rate=1), strict=True)
    assert [split.threshold for split, *_ in trees] == [6.5, 3.5, 6.5, 4.5, 6.5, 2.5]
    squares = [fl.SquaredError()(y, z, reduction="sum") for z in scores]
    assert squares == pytest.approx([1.9300, 0.8007, 0.4780, 0.3056, 0.2289, 0.1722], abs=5e-5)


def test_the_learners_agree_with_scikit_learn():
    X, y = datasets.load_diabetes(return_X_y=True)
    expected = tree.DecisionTreeRegressor(max_depth=4, min_samples_leaf=10).fit(X, y).predict(X)
    np.testing.assert_allclose(cart.predict(*cart.train(X, y, 4, 10), X), expected)
    np.testing.assert_allclose(
        least_squares.solve(X, y)[:-1], linear_model.LinearRegression().fit(X, y).coef_
    )
    X, y = datasets.load_wine(return_X_y=True)
    expected = [
        1 - neighbors.KNeighborsClassifier(k).fit(X[::2], y[::2]).score(X[1::2], y[1::2])
        for k in range(1, 13)
    ]
    np.testing.assert_allclose(
        nearest_neighbors.risks(X[::2], y[::2], X[1::2], y[1::2], 12), expected
    )
