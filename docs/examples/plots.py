"""Draws the pictures of the manual: `python docs/examples/plots.py docs/images`."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import fusedloss as fl

CURVES = {
    "residuals": [
        "mse",
        "mae",
        "huber",
        "log_cosh",
        "quantile:quantile=0.9",
        "epsilon_insensitive:epsilon=0.5",
    ],
    "margins": [
        "zero_one",
        "perceptron",
        "hinge",
        "squared_hinge",
        "logistic",
        "exponential",
        "focal",
    ],
}


def ridge(X, y, strength, held_out_X):
    fit = fl.LinearObjective(X, y, "mse", fl.L2(strength)).minimize()
    return held_out_X @ fit.coef + fit.intercept


def main(folder="."):
    def two_panels():
        return plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")[1]

    def save(ax, name):
        ax.figure.savefig(Path(folder) / f"{name}.png", dpi=90)
        plt.close(ax.figure)

    for name, losses in CURVES.items():
        left, right = two_panels()
        fl.plot.losses(losses, left).set_ylim(-0.1, 4)
        save(fl.plot.gradients(losses, right), name)

    rng, strengths = np.random.default_rng(0), np.geomspace(0.01, 30, 12)
    truth, held_out_X = rng.normal(size=30) / 4, rng.normal(size=(600, 30))
    samples = [(X, rng.normal(X @ truth)) for X in rng.normal(size=(20, 50, 30))]
    y = rng.normal(held_out_X @ truth)
    rounds = [
        [ridge(*sample, strength, held_out_X) for sample in samples] for strength in strengths
    ]
    parts = [fl.bias_variance(y, predictions, "mse", held_out_X @ truth) for predictions in rounds]
    left, right = two_panels()
    fl.plot.bias_variance(strengths, parts, left)
    save(fl.plot.path(fl.LinearObjective(*samples[0], "mse").path(strengths), right), "strength")

    models = {f"λ = {strengths[k]:.2g}": rounds[k][0] for k in (1, 5, 6, 10)}
    left, right = two_panels()
    fl.plot.report(
        fl.evaluate(y, models, "mse", by=np.where(held_out_X[:, 0] > 0, "east", "west")), left
    )
    save(fl.plot.comparison(fl.compare(y, models, "mse"), right), "intervals")


if __name__ == "__main__":
    main(*sys.argv[1:])
