"""Logistic and softmax regression by gradient descent: maximum likelihood of the labels."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.preprocessing import scale

import fusedloss as fl


def descend(objective, rate=0.5, steps=500):
    w = np.zeros(objective.n_params)
    for _ in range(steps):
        _, gradient = objective.value_and_grad(w)
        w -= rate * gradient
    return w


def main():
    for data, loss in (
        (load_breast_cancer(), fl.Logistic()),
        (load_iris(), fl.SoftmaxCrossEntropy()),
    ):
        objective = fl.LinearObjective(scale(data.data), data.target, loss, fl.L2(0.01))
        descended, best = objective(descend(objective)), objective.minimize().value
        print(f"{type(loss).__name__}: {descended:.4f}, and the optimum is {best:.4f}")


if __name__ == "__main__":
    main()
