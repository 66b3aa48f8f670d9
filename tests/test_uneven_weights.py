"""Criteria where some rows have almost none of the weight, as late in AdaBoost."""

from collections import Counter

import mpmath
import numpy as np
import pytest

from fusedloss import criteria, reference

each_side = pytest.mark.parametrize("module", [criteria, reference.criteria])


def exact_gain(y, feature, weight):
    """And the ratio."""

    def entropy(labels):
        mass = Counter()
        for label, own in zip(labels, weight, strict=True):
            mass[label] += mpmath.mpf(own)
        total = sum(mass.values())
        return sum(x / total * mpmath.log(total / x, 2) for x in mass.values())

    with mpmath.workprec(400):
        gain = entropy(y) + entropy(feature) - entropy(list(zip(y, feature, strict=True)))
        return float(gain), float(gain / (entropy(feature) or 1))


@each_side
def test_gains_keep_their_digits(module):
    rng = np.random.default_rng(0)
    for _ in range(60):
        y, X = rng.integers(3, size=6), rng.integers(3, size=(6, 2))
        weight = rng.random(6) * 10.0 ** -rng.choice([0, 7, 13, 18], 6)
        gain, ratio = exact_gain(y, X[:, 0], weight)
        assert module.gain_ratio(y, X[:, 0], weight) == pytest.approx(ratio, abs=1e-13)
        scale = exact_gain(X[:, 0], X[:, 0], weight)[0]
        assert module.information_gain(y, X[:, 0], weight) == pytest.approx(gain, abs=1e-13 * scale)
        best = max(exact_gain(y, x <= cut, weight)[1] for x in X.T for cut in (0, 1))
        split = module.best_split(X, y, "gain_ratio", sample_weight=weight)
        assert split[2] == pytest.approx(best, abs=1e-11)


def test_a_row_of_any_positive_weight_counts():
    weight = [1e200, 1e-200, 3e-200]
    leaves = criteria.leaf_constants("mse", [1.0, 2.0, 6.0], [0.0] * 3, [0, 1, 1], weight)
    assert leaves.constants == pytest.approx([1, 5])
    assert criteria.tree_cost([0, 1, 1], [0, 1, 1], "gini", 1.0, weight) == 2


@each_side
@pytest.mark.parametrize("log", [-40, -800])
def test_an_unlikely_class_breaks_a_tie(module, log):
    assert module.bayes_decision([[log, 0], [-np.inf, 0]], [[2, 1], [1, 1]]).tolist() == [1, 0]


@each_side
def test_names_and_numbers_work_everywhere(module):
    assert module.adaboost_step([0, 1], [1, 1], 2.0)[0] == 0.5
    assert module.knn_risk([0, 1], [[1], [1]], 2.0).tolist() == [0.5]
    assert module.leaf_constants("mse", [1.0], [0.0], [0])[1].tolist() == [1]
