"""AdaBoost on stumps: each round is a step of descent on the exponential loss."""

import numpy as np
from sklearn.datasets import load_breast_cancer

import fusedloss as fl


def stump(X, y, weights):
    """The split of least weighted error, and its vote of -1 or 1 for each row."""
    split = fl.criteria.best_split(X, y, "misclassification", sample_weight=weights)
    left = X[:, split.feature] <= split.threshold
    left_vote, right_vote = (1 if weights[rows] @ y[rows] > 0 else -1 for rows in (left, ~left))
    return split, np.where(left, left_vote, right_vote)


def train(X, y, rounds):
    """For labels of -1 and 1, yields each round's split and step, and the scores so far."""
    weights, scores = np.full(len(y), 1 / len(y)), np.zeros(len(y))
    for _ in range(rounds):
        split, votes = stump(X, y, weights)
        step = fl.criteria.adaboost_step(y, votes, weights)
        weights, scores = step.weights, scores + step.alpha * votes
        yield split, step, scores


def main():
    X, y = load_breast_cancer(return_X_y=True)
    *_, (_, _, scores) = train(X, 2 * y - 1, 20)
    print(
        f"exponential loss {fl.Exponential()(y, scores):.3f} bounds 0-1 loss "
        f"{fl.ZeroOne()(y, scores):.3f}"
    )


if __name__ == "__main__":
    main()
