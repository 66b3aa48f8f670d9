"""Gradient boosting with any loss: a tree fits the gradient, and each leaf takes its best step."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes

import cart
import fusedloss as fl


def train(loss, X, y, rounds, depth=2, rate=0.3):
    """Yields each round's tree, and the scores so far."""
    scores = np.full(len(y), loss.best_constant(y))
    for _ in range(rounds):
        _, gradient = loss.value_and_grad(y, scores, reduction="sum")
        tree = cart.grow(X, -gradient, depth)
        steps = fl.criteria.leaf_constants(loss, y, scores, cart.leaves(tree, X))
        # The best step for a leaf of one class is infinite.
        scores = scores + rate * np.nan_to_num(cart.predict(tree, steps, X), posinf=4, neginf=-4)
        yield tree, scores


def main():
    jobs = [
        (fl.Huber(20), load_diabetes),
        (fl.Quantile(0.9), load_diabetes),
        (fl.Logistic(), load_breast_cancer),
    ]
    for loss, load in jobs:
        X, y = load(return_X_y=True)
        costs = [loss(y, scores) for _, scores in train(loss, X, y, 20)]
        print(f"{loss!r}: from {costs[0]:.3f} to {costs[-1]:.3f}")


if __name__ == "__main__":
    main()
