"""The CART regression tree: each split lowers the squared error most."""

import numpy as np
from sklearn.datasets import load_diabetes

import fusedloss as fl


def grow(X, y, depth, min_samples_leaf=1):
    """None for a leaf, or else the split and the trees to its left and right."""
    split = fl.criteria.best_split(X, y, "squared_error", min_samples_leaf) if depth else None
    if split is None:
        return None
    left = X[:, split.feature] <= split.threshold
    return split, *(grow(X[rows], y[rows], depth - 1, min_samples_leaf) for rows in (left, ~left))


def leaves(tree, X, number=1):
    """The leaf of each row. The children of node k are 2k and 2k + 1."""
    if tree is None:
        return np.full(len(X), number)
    split, left, right = tree
    goes_left = X[:, split.feature] <= split.threshold
    return np.where(goes_left, leaves(left, X, 2 * number), leaves(right, X, 2 * number + 1))


def predict(tree, constants, X):
    return constants.constants[np.searchsorted(constants.leaves, leaves(tree, X))]


def train(X, y, depth, min_samples_leaf=1):
    tree = grow(X, y, depth, min_samples_leaf)
    return tree, fl.criteria.leaf_constants("mse", y, np.zeros(len(y)), leaves(tree, X))


def main():
    X, y = load_diabetes(return_X_y=True)
    model = train(X[::2], y[::2], depth=3, min_samples_leaf=20)
    print(f"held-out R^2: {fl.metrics.r2_score(y[1::2], predict(*model, X[1::2])):.3f}")


if __name__ == "__main__":
    main()
