"""The perceptron: descent on its loss, one misclassified row at a time."""

import numpy as np
from sklearn.datasets import load_iris

import fusedloss as fl


def train(X, y, rate=1.0, most_updates=1000):
    """The weights, the intercept, and the number of updates."""
    w, b = np.zeros(X.shape[1]), 0.0
    for updates in range(most_updates):
        _, slopes = fl.Perceptron().value_and_grad(y, X @ w + b, reduction="sum")
        if not slopes.any():
            return w, b, updates
        row = np.flatnonzero(slopes)[0]
        w, b = w - rate * slopes[row] * X[row], b - rate * slopes[row]
    raise RuntimeError("no separating plane was found")


def main():
    X, y = load_iris(return_X_y=True)
    w, b, updates = train(X, y == 0)
    print(f"0-1 loss on setosa after {updates} updates: {fl.ZeroOne()(y == 0, X @ w + b)}")


if __name__ == "__main__":
    main()
