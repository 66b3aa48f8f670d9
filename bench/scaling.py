"""Prints how some large jobs speed up with threads: `python bench/scaling.py`."""

import numpy as np
from scipy import sparse

import fusedloss as fl
from race import best_of_turn


def jobs():
    rng, n = np.random.default_rng(0), 20_000_003
    (y, z), key = rng.random((2, n)), rng.integers(1000, size=n)
    X = rng.normal(size=(500_009, 101))
    labels, classes = X[:, 0] + rng.logistic(size=len(X)) > 0, rng.integers(101, size=len(X))
    objective, w = fl.LinearObjective(X, labels, "logistic", fl.L2(1e-4)), np.full(102, 0.01)
    words = sparse.random_array((len(X), 1_000_003), density=1e-4, format="csr", rng=rng)
    wide, zeros = fl.LinearObjective(words, labels, "logistic"), np.zeros(words.shape[1] + 1)
    return {
        "Logistic value and gradient, 2e7": lambda: fl.Logistic().value_and_grad(y, z),
        "Softmax value, 5e5 x 101": lambda: fl.SoftmaxCrossEntropy()(classes, X),
        "`evaluate` by 1,000 groups, 2e7": lambda: fl.evaluate(y, z, "mse", by=key),
        "Linear value and gradient, 5e5 x 101": lambda: objective.value_and_grad(w),
        "The same, sparse, 5e5 x 1e6": lambda: wide.value_and_grad(zeros),
        "Logistic fit, 5e5 x 101": objective.minimize,
        "`best_split`, 1e5 x 101": lambda: fl.criteria.best_split(X[:100_003], labels[:100_003]),
    }


if __name__ == "__main__":
    counts = [2**k for k in range(fl.get_num_threads().bit_length())]
    print("| Job | 1 thread |", *(f"{count} |" for count in counts[1:]))
    print("| --- " * (len(counts) + 1) + "|")
    for name, call in jobs().items():
        seconds = dict.fromkeys(counts, np.inf)
        for count in counts * 5:
            fl.set_num_threads(count)
            seconds[count] = min(seconds[count], best_of_turn(call))
        speed_ups = (f"{seconds[1] / seconds[count]:.1f}x |" for count in counts[1:])
        print(f"| {name} | {seconds[1] * 1e3:.0f} ms |", *speed_ups)
