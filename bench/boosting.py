"""Held-out cost or training time beside the nearest built-in objective.

`python bench/boosting.py cost` or `time` prints every cell as it goes, and then the manual's table.
"""

import argparse
import functools
import itertools
import re
from statistics import geometric_mean
from timeit import timeit

import numpy as np

from boosting_cases import NEAREST, REAL, best_response, held_out_cost, kinds_for, split, trained
from report import group, table

HOSTS = ("XGBoost", "LightGBM")
# Rows, and the number of data sets drawn. One small set's cost hangs on a few rows.
SIZES = {"1e3": (1_009, 3), "1e5": (100_003, 1)}
FIRST_SEED = 100
# Under this ratio the built-in has failed, and the cell would flatter the mean.
FAILED = 0.1
TARGETS = {"cost": 1.2, "time": 1.25}


def cost_of(host, loss, objective, training, held_out):
    scores = trained(host, objective, training)(held_out.X)
    if objective is not loss and not np.abs(scores).max() < (
        700 if loss._traits.is_asymptotic else np.inf
    ):
        return np.inf
    scores = scores if objective is loss else best_response(loss, scores)
    return held_out_cost(loss, held_out, scores)


def cost_ratio(host, loss, kind, size):
    rows, draws = SIZES[size]
    objectives = [loss, *(peer[host] for peer in NEAREST[loss])]
    costs = [
        [cost_of(host, loss, each, *parts) for each in objectives]
        for parts in (split(loss, kind, rows, FIRST_SEED + k) for k in range(draws))
    ]
    ours, *peers = np.exp(np.log(costs).mean(axis=0))
    return ours / min(peers)


def time_ratio(host, loss, kind, size):
    training = split(loss, kind, SIZES[size][0], FIRST_SEED)[0]
    objectives = [loss, *(peer[host] for peer in NEAREST[loss])]
    calls = [functools.partial(trained, host, each, training) for each in objectives]
    ours, *peers = np.min([[timeit(call, number=1) for call in calls] for _ in range(2)], axis=0)
    return ours / min(peers)


def line(cell):
    return "{host}, {loss!r}, {kind}, {size}: {ratio:.2f}".format(**cell)


def family(loss):
    traits = loss._traits
    if traits.is_of_residuals:
        return "kinked residuals" if traits.pieces else "smooth residuals"
    return "labels" if traits.has_labels else "log links"


def summary(name, cells, target):
    ratios = [cell["ratio"] for cell in cells]
    means = [
        geometric_mean(x["ratio"] for x in part if x["ratio"] > FAILED)
        for part in group(cells, "size").values()
    ]
    missed = f"{sum(ratio > target for ratio in ratios)} of {len(ratios)}"
    return [name, *(f"{x:.2f}" for x in (*means, max(ratios))), missed]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=TARGETS)
    parser.add_argument("losses", nargs="?", default="", help="a pattern, such as 'Huber|Focal'")
    asked, cells = parser.parse_args(), []
    is_cost, target = asked.measure == "cost", TARGETS[asked.measure]
    for size, loss, host in itertools.product(SIZES, NEAREST, HOSTS):
        kinds = [x for x in kinds_for(loss) if size == "1e3" or x not in REAL]
        for kind in (kinds if is_cost else ["plain"]) * bool(re.search(asked.losses, repr(loss))):
            ratio = (cost_ratio if is_cost else time_ratio)(host, loss, kind, size)
            place = {"host": host, "loss": loss, "kind": kind, "size": size}
            cells.append(place | {"family": family(loss), "ratio": ratio})
            print(line(cells[-1]), flush=True)
    print("\nOver the target:", *(line(x) for x in cells if x["ratio"] > target), "", sep="\n")
    parts = sorted(group(cells, "host", "family").items())
    rows = [summary(", ".join(key), part, target) for key, part in [*parts, (["All"], cells)]]
    print(table(["Losses", *(f"Mean at {x}" for x in SIZES), "Worst", f"Over {target}"], rows))


if __name__ == "__main__":
    main()
