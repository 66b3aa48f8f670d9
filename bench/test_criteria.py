"""The criteria beside scikit-learn and NumPy."""

import numpy as np
import pytest
from sklearn import naive_bayes, tree

import fusedloss as fl
from fusedloss import criteria
from race import cell, race


@pytest.mark.parametrize(("size", "rows"), [("1e3", 149), ("5e6", 714_289)])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_best_split(benchmark, criterion, size, rows):
    """The size counts the entries of X. That is in float32 and Fortran order, which
    scikit-learn then need not convert.
    """
    rng = np.random.default_rng(0)
    X = np.asfortranarray(rng.normal(size=(rows, 7)), np.float32)
    y = X[:, 3] + rng.normal(size=rows)
    kind = (
        tree.DecisionTreeRegressor if criterion == "squared_error" else tree.DecisionTreeClassifier
    )
    y = y if criterion == "squared_error" else np.digitize(y, [-1, 0.5])

    def with_sklearn():
        nodes = kind(criterion=criterion, max_depth=1).fit(X, y).tree_
        return nodes.feature[0], nodes.threshold[0]

    race(
        benchmark,
        cell("criteria", f"best_split, {criterion}", size),
        lambda: criteria.best_split(X, y, criterion)[:2],
        {"scikit-learn": with_sklearn},
    )


def bits(counts):
    p = counts[counts > 0] / counts.sum()
    return -p @ np.log2(p)


def gains(y, feature):
    table = np.bincount(feature * 5 + y, minlength=200).reshape(-1, 5)
    return (gain := bits(table.sum(0)) + (own := bits(table.sum(1))) - bits(table)), gain / own


def squares_in_leaves(y, leaf):
    deviations = y - (np.bincount(leaf, y) / np.bincount(leaf))[leaf]
    return deviations @ deviations


def vote_risk(y, labels):
    votes = [(labels == k).cumsum(axis=1, dtype=np.int16) * 8 - k for k in range(5)]
    return (-np.maximum.reduce(votes) % 8 != y[:, None]).mean(axis=0)


def reweigh(y, votes, weight):
    is_wrong = y != votes
    error = weight @ is_wrong / weight.sum()
    return weight * (np.array([0.5 / (1 - error), 0.5 / error]) / weight.sum()).take(is_wrong)


def medians(residuals, leaf):
    order = leaf.astype(np.int16).argsort(kind="stable")
    return [np.median(part) for part in np.split(residuals[order], np.bincount(leaf).cumsum()[:-1])]


def least_risk(joint, costs):
    return (np.exp(joint - joint.max(axis=1, keepdims=True)) @ costs).argmin(axis=1)


def jobs(n):
    """For each row of the report: our call, and the peer's name and call."""
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=n)
    leaf = rng.integers(40, size=n)
    (target, scores, weight) = rng.random((3, n))
    labels, votes = rng.choice([-1, 1], (2, n))
    few = n // 10
    categories = rng.integers(5, size=(few, 11))
    X = rng.normal(size=(few, 11))
    joint = rng.normal(size=(few, 5))
    categorical = criteria.categorical_nb(categories, y[:few])
    gaussian = criteria.gaussian_nb(X, y[:few])
    their_categorical = naive_bayes.CategoricalNB().fit(categories, y[:few])
    their_gaussian = naive_bayes.GaussianNB().fit(X, y[:few])
    costs = 1 - np.eye(5) + rng.random((5, 5))

    def gaussian_by_products():
        precisions = 1 / gaussian.variances
        peaks = (
            gaussian.log_prior
            - (np.log(2 * np.pi / precisions) + gaussian.means**2 * precisions).sum(axis=1) / 2
        )
        return X @ (gaussian.means * precisions).T - (X * X) @ (precisions.T / 2) + peaks

    def gaussian_by_classes():
        is_member = np.eye(5)[y[:few]].T
        shares = is_member / is_member.sum(axis=1, keepdims=True)
        return shares @ (X - (shares @ X)[y[:few]]) ** 2 + 1e-9 * X.var(axis=0)

    def categorical_by_lookups():
        tables = zip(categorical.log_likelihoods, categories.T, strict=True)
        return sum(logs.T.take(column, 0) for logs, column in tables) + categorical.log_prior

    def categorical_by_counts():
        tables = [np.bincount(y[:few] * 5 + column).reshape(5, 5) + 1 for column in categories.T]
        return [np.log(table / table.sum(axis=1, keepdims=True)) for table in tables]

    return {
        "entropy": (lambda: criteria.entropy(y), {"NumPy": lambda: bits(np.bincount(y))}),
        "gini, weighted": (
            lambda: criteria.gini(y, weight),
            {"NumPy": lambda: 1 - ((p := np.bincount(y, weight)) @ p) / p.sum() ** 2},
        ),
        "information_gain": (
            lambda: criteria.information_gain(y, leaf),
            {"NumPy": lambda: gains(y, leaf)[0]},
        ),
        "gain_ratio": (lambda: criteria.gain_ratio(y, leaf), {"NumPy": lambda: gains(y, leaf)[1]}),
        "tree_cost, squared_error": (
            lambda: criteria.tree_cost(target, leaf, "squared_error"),
            {"NumPy": lambda: squares_in_leaves(target, leaf)},
        ),
        "categorical_nb": (
            lambda: criteria.categorical_nb(categories, y[:few]).log_likelihoods,
            {
                "NumPy": categorical_by_counts,
                "scikit-learn": lambda: (
                    their_categorical.fit(categories, y[:few]).feature_log_prob_
                ),
            },
        ),
        "gaussian_nb": (
            lambda: criteria.gaussian_nb(X, y[:few]).variances,
            {
                "NumPy": gaussian_by_classes,
                "scikit-learn": lambda: their_gaussian.fit(X, y[:few]).var_,
            },
        ),
        "Categorical joint_log_likelihood": (
            lambda: categorical.joint_log_likelihood(categories),
            {
                "NumPy": categorical_by_lookups,
                "scikit-learn": lambda: their_categorical.predict_joint_log_proba(categories),
            },
        ),
        "Gaussian joint_log_likelihood": (
            lambda: gaussian.joint_log_likelihood(X),
            {
                "NumPy": gaussian_by_products,
                "scikit-learn": lambda: their_gaussian.predict_joint_log_proba(X),
            },
        ),
        "bayes_decision": (
            lambda: criteria.bayes_decision(joint),
            {"NumPy": lambda: joint.argmax(axis=1)},
        ),
        "bayes_decision, with costs": (
            lambda: criteria.bayes_decision(joint, costs),
            {"NumPy": lambda: least_risk(joint, costs)},
        ),
        "knn_risk": (
            lambda: criteria.knn_risk(y[:few], categories),
            {"NumPy": lambda: vote_risk(y[:few], categories)},
        ),
        "adaboost_step": (
            lambda: criteria.adaboost_step(labels, votes, weight).weights,
            {"NumPy": lambda: reweigh(labels, votes, weight)},
        ),
        "leaf_constants, mse": (
            lambda: criteria.leaf_constants("mse", target, scores, leaf).constants,
            {"NumPy": lambda: np.bincount(leaf, target - scores) / np.bincount(leaf)},
        ),
        "leaf_constants, mae": (
            lambda: criteria.leaf_constants(fl.AbsoluteError(), target, scores, leaf).constants,
            {"NumPy": lambda: medians(target - scores, leaf)},
        ),
    }


@pytest.fixture(scope="module", params=[("1e3", 1_013), ("5e6", 5_000_011)], ids=["1e3", "5e6"])
def sized_jobs(request):
    return request.param[0], jobs(request.param[1])


@pytest.mark.parametrize("row", jobs(1000))
def test_criterion(benchmark, sized_jobs, row):
    size, calls = sized_jobs
    race(benchmark, cell("criteria", row, size), *calls[row], tolerance=1e-6, pause=0.12)
