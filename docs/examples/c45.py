"""C4.5 on categorical features: grown by gain ratio, and pruned by the cost of the whole tree."""

from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_wine

from fusedloss import criteria


class Node(NamedTuple):
    majority: object
    feature: int | None = None
    children: dict | None = None


def choose(X, y):
    """Of the features with at least average gain, the one with the best ratio; or None."""
    gains = np.array([criteria.information_gain(y, column) for column in X.T])
    ratios = np.array([criteria.gain_ratio(y, column) for column in X.T])
    ratios[gains < gains.mean() - 1e-12] = 0
    return int(ratios.argmax()) if gains.max() > 1e-12 else None


def grow(X, y, alpha=0.0):
    """The tree, and its cost: the entropy of each leaf times its rows, plus alpha for each leaf."""
    labels, counts = np.unique(y, return_counts=True)
    leaf = Node(labels[counts.argmax()])
    leaf_cost = criteria.tree_cost(y, np.zeros(len(y)), "entropy", alpha)
    if (feature := choose(X, y)) is None:
        return leaf, leaf_cost
    children, cost = {}, 0.0
    for value in np.unique(X[:, feature]):
        rows = X[:, feature] == value
        children[value], child_cost = grow(X[rows], y[rows], alpha)
        cost += child_cost
    return (
        (leaf, leaf_cost) if leaf_cost <= cost else (Node(leaf.majority, feature, children), cost)
    )


def predict(node, x):
    while node.children and x[node.feature] in node.children:
        node = node.children[x[node.feature]]
    return node.majority


def main():
    X, y = load_wine(return_X_y=True)
    X = np.column_stack([np.digitize(x, np.quantile(x, [1 / 3, 2 / 3])) for x in X.T])
    for alpha in 0, 5:
        tree, _ = grow(X[::2], y[::2], alpha)
        error = np.mean([predict(tree, x) for x in X[1::2]] != y[1::2])
        print(f"alpha {alpha}, held-out error: {error:.3f}")


if __name__ == "__main__":
    main()
