"""Naive Bayes: estimates by maximum likelihood, and the decision of least expected loss."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits

from fusedloss import criteria


def joint_probabilities(X, y, queries, smoothing):
    """P(x, class) for categorical features, with the same smoothing on the prior."""
    model = criteria.categorical_nb(X, y, smoothing, prior_smoothing=smoothing)
    return model.classes, np.exp(model.joint_log_likelihood(queries))


def main():
    X, y = load_digits(return_X_y=True)
    classes, joint = joint_probabilities(X[::2] // 6, y[::2], X[1::2] // 6, smoothing=1)
    print(f"digits, held-out error: {np.mean(classes[joint.argmax(axis=1)] != y[1::2]):.3f}")

    X, y = load_breast_cancer(return_X_y=True)
    joint = criteria.gaussian_nb(X[::2], y[::2]).joint_log_likelihood(X[1::2])
    for cost_of_a_miss in 1, 1000:  # class 0 is malignant
        decisions = criteria.bayes_decision(joint, [[0, cost_of_a_miss], [1, 0]])
        print(f"tumours missed at a cost of {cost_of_a_miss}: {np.sum(decisions > y[1::2])}")


if __name__ == "__main__":
    main()
