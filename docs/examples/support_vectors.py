"""The linear SVM and SVR: a loss that is flat for easy rows, plus an L2 penalty."""

from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.preprocessing import scale

import fusedloss as fl


def svm(X, y, strength):
    return fl.LinearObjective(X, y, fl.Hinge(), fl.L2(strength)).minimize()


def svr(X, y, strength, epsilon):
    return fl.LinearObjective(X, y, fl.EpsilonInsensitive(epsilon), fl.L2(strength)).minimize()


def main():
    X, y = load_breast_cancer(return_X_y=True)
    fit = svm(scale(X), y, 0.01)
    print(f"SVM, 0-1 loss: {fl.ZeroOne()(y, scale(X) @ fit.coef + fit.intercept):.3f}")
    X, y = load_diabetes(return_X_y=True)
    fit = svr(scale(X), y, 0.001, epsilon=10)
    print(f"SVR, MAE: {fl.AbsoluteError()(y, scale(X) @ fit.coef + fit.intercept):.1f}")


if __name__ == "__main__":
    main()
