"""Least squares. The objective is quadratic, so one Newton step from anywhere solves it."""

import numpy as np
from sklearn.datasets import load_diabetes

import fusedloss as fl


def solve(X, y):
    objective = fl.LinearObjective(X, y, fl.SquaredError())
    start = np.zeros(objective.n_params)
    return np.linalg.solve(objective.hessian(start), -objective.value_and_grad(start)[1])


def main():
    X, y = load_diabetes(return_X_y=True)
    w = solve(X, y)
    print(f"R^2: {fl.metrics.r2_score(y, X @ w[:-1] + w[-1]):.3f}")


if __name__ == "__main__":
    main()
