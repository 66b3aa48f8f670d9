"""The criteria equal their references and scikit-learn's, and refuse bad input."""

import pickle

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import datasets, naive_bayes, tree

import fusedloss as fl
from fusedloss import criteria
from fusedloss.reference import criteria as reference

NAN = np.nan
IMPURITIES = ["gini", "entropy", "misclassification", "squared_error"]
each_weighting = pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])


def draw(rows, weighted, *sizes):
    rng = np.random.default_rng(rows)
    weight = rng.random(rows) * (np.arange(rows) % 7 != 3) if weighted else None
    return weight, *(rng.integers(size, size=rows) for size in sizes)


@each_weighting
@pytest.mark.parametrize(
    ("rows", "classes", "parts"), [(1, 2, 2), (50, 3, 4), (2000, 700, 900), (100_001, 4, 30)]
)
def test_impurities(rows, classes, parts, weighted):
    weight, y, part = draw(rows, weighted, classes, parts)
    y[rows // 3], part[rows // 3] = -9, 99  # outside what a sample would guess
    for name, arguments in [
        ("entropy", [y]),
        ("gini", [y.astype(str)]),
        ("information_gain", [y, part]),
        ("gain_ratio", [y, part / 2]),
        *(("tree_cost", [y, part, x, 0.5]) for x in IMPURITIES),
    ]:
        ours, expected = (
            getattr(library, name)(*arguments, weight) for library in (criteria, reference)
        )
        assert ours == pytest.approx(expected, rel=1e-11, abs=1e-13), name


@pytest.mark.parametrize("unit", [1, 1e-280, 1e280])
def test_a_nearly_pure_node_keeps_its_digits(unit):
    weight = [unit, unit * 1e-20]
    assert criteria.gini([0, 1], weight) == pytest.approx(2e-20, rel=1e-14, abs=0)
    assert criteria.entropy([0, 1], weight) == pytest.approx(
        1e-20 * np.log2(np.e * 1e20), rel=1e-14, abs=0
    )
    assert criteria.tree_cost([1e9, 1e9 + 1], [0, 0], "squared_error", 0, weight) == pytest.approx(
        1e-20 * unit, abs=0
    )


@each_weighting
@pytest.mark.parametrize("criterion", [*IMPURITIES, "gain_ratio"])
@pytest.mark.parametrize(("rows", "least"), [(2, 1), (9, 1), (9, 5), (60, 1), (60, 22), (5000, 3)])
def test_the_best_split_equals_a_search_of_every_threshold(
    set_threads, criterion, rows, least, weighted
):
    weight, y, a, b, c = draw(rows, weighted, 3, 5, 30, 2)
    X = np.column_stack(
        [c * -0.0, a - 2, 1e300 * (a + y), 1 + b * 2.0**-50, (b + y) * 10.0 ** (a * 9 - 20), a + y]
    )
    expected = reference.best_split(X, y, criterion, least, weight)
    results = []
    for threads, matrix in (1, X), (3, np.asfortranarray(X)):
        set_threads(threads)
        results.append(criteria.best_split(matrix, y, criterion, least, weight))
    assert results[0] == results[1] == (expected and pytest.approx(expected, rel=1e-9, abs=1e-13))


@each_weighting
@pytest.mark.parametrize(
    ("criterion", "load"),
    [
        ("gini", datasets.load_wine),
        ("entropy", datasets.load_breast_cancer),
        ("squared_error", datasets.load_diabetes),
    ],
)
def test_trees_of_scikit_learn(criterion, load, weighted):
    X, y = load(return_X_y=True)
    X, (weight,) = np.float32(X), draw(len(y), weighted)
    kind = (
        tree.DecisionTreeRegressor if criterion == "squared_error" else tree.DecisionTreeClassifier
    )
    model = kind(criterion=criterion, max_depth=3, min_samples_leaf=5, random_state=0).fit(
        X, y, weight
    )
    nodes = model.tree_
    costs = nodes.impurity * nodes.weighted_n_node_samples
    gain = (costs[0] - costs[1] - costs[nodes.children_right[0]]) / nodes.weighted_n_node_samples[0]
    assert criteria.best_split(X, y, criterion, 5, weight) == pytest.approx(
        (nodes.feature[0], nodes.threshold[0], gain)
    )
    assert criteria.tree_cost(y, model.apply(X), criterion, 2, weight) == pytest.approx(
        (costs + 2)[nodes.children_left < 0].sum()
    )


def test_edges_of_splitting():
    assert criteria.best_split([[1], [2]], ["a", "a"], "gini") is None
    assert criteria.best_split([[1], [1]], [0, 5], "squared_error") is None
    assert criteria.best_split([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], "entropy") == (
        0,
        0.5,
        0,
    )
    assert criteria.best_split([[np.nextafter(1, 0)], [1]], [0, 1], "gini").threshold < 1
    assert criteria.best_split(
        [[1], [NAN], [3]], [1e9, NAN, 1e9 + 2], "squared_error", 1, [1, 0, 1]
    ) == (0, 2, 1)


@each_weighting
def test_naive_bayes_of_scikit_learn(weighted):
    X, y = datasets.load_digits(return_X_y=True)
    (weight,) = draw(len(y), weighted)
    coarse = (X[:, 18:22] // 6).astype(int)
    # scikit-learn smooths every feature by the widest, which is each one's own scale here.
    amounts = X[:, 26:30] + np.sin(np.arange(len(y)))[:, None]
    for ours, theirs, features in [
        (criteria.categorical_nb, naive_bayes.CategoricalNB(), coarse),
        (
            criteria.gaussian_nb,
            naive_bayes.GaussianNB(var_smoothing=0 if weighted else 1e-9),
            amounts / amounts.std(axis=0),
        ),
    ]:
        options = {"var_smoothing": 0} if weighted and ours is criteria.gaussian_nb else {}
        model = pickle.loads(pickle.dumps(ours(features, y, sample_weight=weight, **options)))
        joint = theirs.fit(features, y, weight).predict_joint_log_proba(features)
        np.testing.assert_allclose(model.joint_log_likelihood(features), joint, 1e-11)
        np.testing.assert_array_equal(criteria.bayes_decision(joint), theirs.predict(features))
        assert model.cost(features, y, weight) == pytest.approx(
            -np.average(joint[np.arange(len(y)), y], weights=weight)
        )


@each_weighting
@pytest.mark.parametrize(("rows", "columns"), [(30, 1), (70_001, 3), (40, 2000)])
def test_naive_bayes_equals_the_reference_without_underflow(rows, columns, weighted):
    weight, y = draw(rows, weighted, 3)
    X = np.random.default_rng(0).integers(4, size=(rows, columns))
    X[rows // 3] = 50
    queries, labels = np.r_[X[:5], X[:2] + 2], np.array(["b", "c", "a"])[y]
    for fit, twin, shift in (
        (criteria.categorical_nb, reference.categorical_joint, 0),
        (criteria.gaussian_nb, reference.gaussian_joint, 1e6),
    ):
        model = fit(pd.DataFrame(X + shift), labels, 0.5, 2, weight)
        joint = model.joint_log_likelihood(queries + shift)
        assert model.classes.tolist() == ["a", "b", "c"]
        np.testing.assert_allclose(joint, twin(X, labels, queries, 0.5, 2, weight), 1e-8)
        costs = np.random.default_rng(0).random((3, 4))
        np.testing.assert_array_equal(
            criteria.bayes_decision(joint, costs), reference.bayes_decision(joint, costs)
        )


def test_an_unseen_category_is_no_evidence():
    model = criteria.categorical_nb([["a"], ["b"], ["b"]], [0, 1, 1], smoothing=0)
    np.testing.assert_allclose(
        np.exp(model.joint_log_likelihood([["a"], ["z"], [None]])),
        [[1 / 3, 0], [1 / 3, 2 / 3], [1 / 3, 2 / 3]],
    )


@each_weighting
@pytest.mark.parametrize(("rows", "neighbors"), [(1, 1), (9001, 15), (3, 5000)])
def test_knn_risk(rows, neighbors, weighted):
    weight, y = draw(rows, weighted, 5)
    labels = np.random.default_rng(0).integers(4, size=(rows, neighbors))
    labels[rows // 3, 0] = -20
    np.testing.assert_allclose(
        criteria.knn_risk(y, labels, weight), reference.knn_risk(y, labels, weight), 1e-12
    )


@each_weighting
@pytest.mark.parametrize("wrong", [0, 1, 30_000, 50_000, 100_000])
def test_adaboost_step(wrong, weighted):
    weight, y = draw(100_000, weighted, 2)
    votes = np.float32(np.where(np.arange(len(y)) < wrong, 1 - 2 * y, 2 * y - 1))
    step = criteria.adaboost_step(y, votes, weight)
    for ours, expected in zip(step, reference.adaboost_step(y, votes, weight), strict=True):
        np.testing.assert_allclose(ours, expected, 1e-11)
    assert abs(step.alpha) < 18.1


@each_weighting
@pytest.mark.parametrize(
    "loss",
    [fl.SquaredError(), fl.AbsoluteError(), fl.Logistic(), fl.SoftmaxCrossEntropy()],
    ids=repr,
)
def test_leaf_constants(loss, weighted):
    weight, y, leaf = draw(500, weighted, 2, 6)
    scores = np.float32(
        np.sin(np.arange(1000)).reshape(500, 2)
        if loss == fl.SoftmaxCrossEntropy()
        else np.sin(np.arange(500))
    )
    for ours, expected in zip(
        criteria.leaf_constants(loss, y, scores, 3 * leaf, weight),
        reference.leaf_constants(loss, y, scores, 3 * leaf, weight),
        strict=True,
    ):
        np.testing.assert_allclose(ours, expected, 1e-10)


COLUMN = [[1.0], [2.0]]
BAD = {
    "no samples": lambda: criteria.entropy([]),
    r"y\[1\] is missing": lambda: criteria.gini(["a", None]),
    r"feature\[0\] is missing": lambda: criteria.information_gain([0, 1], [NAN, 1]),
    "feature has 1 rows but y has 2": lambda: criteria.gain_ratio([0, 1], [1]),
    "no row has a weight": lambda: criteria.entropy([0, 1], [0, 0]),
    r"sample_weight\[1\] is -1": lambda: criteria.entropy([0, 1], [2, -1]),
    r"sample_weight\[0\] is NaN": lambda: criteria.adaboost_step([0, 1], [0, 1], [NAN, 1]),
    r"X\[1, 0\] is NaN": lambda: criteria.best_split([[1], [NAN]], [0, 0], "gini"),
    r"X\[0, 0\] is inf": lambda: criteria.gaussian_nb([[np.inf], [1]], [0, 1]),
    r"X\[0, 0\] is NaN": lambda: criteria.gaussian_nb(COLUMN, [0, 1]).joint_log_likelihood([[NAN]]),
    r"X\[:, 0\]\[1\] is missing": lambda: criteria.categorical_nb([[1], [NAN]], [0, 1]),
    r"y\[0\] is NaN": lambda: criteria.tree_cost([NAN, 1], [0, 0], "squared_error"),
    "X has 2 rows but y has 3": lambda: criteria.best_split(COLUMN, [0, 1, 1], "gini"),
    "criterion must be one of": lambda: criteria.tree_cost([0], [0], "gain_ratio"),
    "min_samples_leaf must be": lambda: criteria.best_split(COLUMN, [0, 1], "gini", 0),
    "constant in class 0": lambda: criteria.gaussian_nb(COLUMN, [0, 1], 0),
    "has 2 columns but the model has 1": lambda: criteria.categorical_nb(
        COLUMN, [0, 1]
    ).joint_log_likelihood([[1, 2]]),
    r"y\[1\] is none of the classes": lambda: criteria.gaussian_nb(COLUMN, [0, 1]).cost(
        COLUMN, [0, 2]
    ),
    "row 1 is impossible": lambda: criteria.bayes_decision([[0, -np.inf], [-np.inf, -np.inf]]),
    r"joint_log_likelihood\[0, 1\] is NaN": lambda: criteria.bayes_decision([[0, NAN]]),
    "a row for each of 2 classes": lambda: criteria.bayes_decision([[0, 0]], [[1, 2]]),
    r"neighbor_labels\[0, 1\] is 0.5": lambda: criteria.knn_risk([1], [[1, 0.5]]),
    "must be a binary label": lambda: criteria.adaboost_step([2], [1]),
    r"scores\[1\] is NaN": lambda: criteria.leaf_constants("mae", [0, 1], [0, NAN], [5, 4]),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input(message):
    with pytest.raises(ValueError, match=message):
        BAD[message]()


def test_entropy_of_weights_whose_ratio_overflows():
    assert 0 < criteria.entropy([0, 1], [1, 1e-320]) < 1e-316


def neighbours(dtype):
    """Pairs of adjacent values of a type, whose midpoints round up, down or not at all."""
    if np.dtype(dtype).kind in "iu":
        return [np.array([x, x + 1], dtype) for x in (1, 2**53, 2**53 + 1, 2**62 + 3)]
    values = np.array([0, 1, 1.001, 1.01, 3, 2019, -7.7, 60_000], dtype)
    return [
        np.array([x, np.nextafter(x, dtype(np.inf))])
        for x in [*values, *np.nextafter(values, dtype(9))]
    ]


@pytest.mark.parametrize(
    "dtype",
    [np.float16, ml_dtypes.bfloat16, np.float32, np.float64, np.longdouble, np.int64, np.uint64],
)
def test_the_threshold_makes_the_split_in_the_type_of_x(dtype):
    for pair in neighbours(dtype):
        X = np.column_stack([np.zeros_like(pair), pair])
        split = criteria.best_split(X, [1, 0])
        assert (X[:, split.feature] <= split.threshold).tolist() == [True, False]
        assert (X[:, 1] <= dtype(split.threshold)).tolist() == [True, False]


def test_the_threshold_makes_the_split_in_a_frame_of_several_types():
    X = pd.DataFrame({"a": [0.0, 0.0], "b": np.float32([20180130, 20180132])})
    assert (X["b"] <= criteria.best_split(X, [1, 0]).threshold).tolist() == [True, False]


@pytest.mark.parametrize(
    "table", [pd.DataFrame, pl.DataFrame, lambda x: list(zip(*x.values(), strict=True))]
)
def test_large_integers_beside_floats_are_split(table):
    X = table({"f": [0.0, 1, 0, 1, np.nan], "id": [2**60 + k for k in range(5)]})
    split = criteria.best_split(X, [0, 0, 1, 1, 0], sample_weight=[1, 1, 1, 1, 0])
    assert tuple(split) == (1, 2**60 + 1, 0.5)


def test_gaussian_decisions_do_not_depend_on_units_or_on_a_constant_feature():
    X, y = datasets.load_wine(return_X_y=True)
    expected = naive_bayes.GaussianNB(var_smoothing=0).fit(X, y).predict(X)
    scaled = X * 10.0 ** (4 * np.arange(-6, 7))
    model = criteria.gaussian_nb(np.c_[scaled, np.full(len(X), 1.7e18)], y)
    joint = model.joint_log_likelihood(np.c_[scaled, np.full(len(X), 1.8e18)])
    np.testing.assert_array_equal(criteria.bayes_decision(joint), expected)
