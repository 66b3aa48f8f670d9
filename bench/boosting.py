"""Held-out cost and time beside the nearest built-in objective: `python bench/boosting.py`.

It prints every cell as it goes, and then the table of the manual.
"""

import argparse
import re
import time
from statistics import geometric_mean

import numpy as np

from boosting_cases import NEAREST, REAL, best_response, held_out_cost, kinds_for, split, trained
from report import group, table

HOSTS = ("XGBoost", "LightGBM")
# Rows, and the number of data sets drawn. One small set's cost hangs on a few rows.
SIZES = {"1e3": (1_009, 3), "1e5": (100_003, 1)}
FIRST_SEED = 100
WORST_COST, WORST_TIME = 1.2, 1.25


def cost_and_seconds(host, loss, objective, training, held_out):
    began = time.perf_counter()
    predict = trained(host, objective, training)
    seconds = time.perf_counter() - began
    scores = predict(held_out.X)
    scores = scores if objective is loss else best_response(loss, scores)
    return held_out_cost(loss, held_out, scores), seconds


def measure(host, loss, kind, size):
    rows, draws = SIZES[size]
    objectives = [loss, *(peer[host] for peer in NEAREST[loss])]
    results = [
        [cost_and_seconds(host, loss, each, *parts) for each in objectives]
        for parts in (split(loss, kind, rows, FIRST_SEED + k) for k in range(draws))
    ]
    ours, *peers = np.exp(np.log(results).mean(axis=0))
    cost, seconds = ours / min(peers, key=lambda peer: peer[0])
    return {"host": host, "loss": loss, "kind": kind, "size": size, "cost": cost, "time": seconds}


def line(cell):
    return "{host}, {loss!r}, {kind}, {size}: cost {cost:.2f}, time {time:.2f}".format(**cell)


def summary(name, cells):
    costs = [cell["cost"] for cell in cells]
    times = [geometric_mean(x["time"] for x in part) for part in group(cells, "size").values()]
    missed = f"{sum(cost > WORST_COST for cost in costs)} of {len(costs)}"
    figures = [f"{x:.2f}" for x in (geometric_mean(costs), max(costs), *times)]
    return [name, *figures[:2], missed, *figures[2:]]


def family(loss):
    traits = loss._traits
    if traits.is_of_residuals:
        return "kinked residuals" if "kink" in loss._curvature().rule else "smooth residuals"
    return "labels" if traits.has_labels else "log links"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("losses", nargs="?", default="", help="a pattern, such as 'Huber|Focal'")
    pattern, cells = parser.parse_args().losses, []
    for size in SIZES:
        for loss in (loss for loss in NEAREST if re.search(pattern, repr(loss))):
            for kind in (x for x in kinds_for(loss) if size == "1e3" or x not in REAL):
                for host in HOSTS:
                    cells.append(measure(host, loss, kind, size) | {"family": family(loss)})
                    print(line(cells[-1]), flush=True)
    print(
        "\nOver the target for cost:", *(line(x) for x in cells if x["cost"] > WORST_COST), sep="\n"
    )
    slow = sum(cell["time"] > WORST_TIME for cell in cells)
    print(f"\n{slow} of {len(cells)} cells are over the target for time.\n")
    rows = [summary(", ".join(key), part) for key, part in group(cells, "host", "family").items()]
    header = [
        "Losses",
        "Mean cost",
        "Worst",
        f"Over {WORST_COST}",
        *(f"Time at {x}" for x in SIZES),
    ]
    print(table(header, [*sorted(rows), summary("All", cells)]))


if __name__ == "__main__":
    main()
