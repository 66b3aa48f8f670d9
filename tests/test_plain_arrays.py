"""Plain arrays skip Python's readers. A subclass does not, and must give the same in every way."""

import dataclasses

import numpy as np
import pytest

import fusedloss as fl
from fusedloss import criteria


class Unplain(np.ndarray):
    pass


CALLS = {
    "entropy": lambda a: criteria.entropy(a["y"], a["w"]),
    "gain": lambda a: criteria.gain_ratio(a["y"], a["leaf"], a["w"]),
    "tree": lambda a: criteria.tree_cost(a["y"], a["leaf"], "gini", 0.5, a["w"]),
    "squares": lambda a: criteria.tree_cost(a["x"], a["leaf"], "squared_error", 0.5, a["w"]),
    "means": lambda a: criteria.leaf_constants("mse", a["x"], a["z"], a["leaf"], a["w"]),
    "medians": lambda a: criteria.leaf_constants("mae", a["x"], a["z"], a["leaf"], a["w"]),
    "bayes": lambda a: dataclasses.astuple(criteria.categorical_nb(a["X"], a["y"], 1, 0, a["w"])),
    "gaussian": lambda a: dataclasses.astuple(
        criteria.gaussian_nb(np.c_[a["x"], a["z"]], a["y"], 1e-3, 0, a["w"])
    ),
    "joint": lambda a: criteria.categorical_nb(a["X"][:9], a["y"][:9]).joint_log_likelihood(a["X"]),
    "decision": lambda a: criteria.bayes_decision(a["x"].reshape(-1, 2), a["z"][:4].reshape(2, 2)),
    "knn": lambda a: criteria.knn_risk(a["y"], a["X"], a["w"]),
    "votes": lambda a: fl.bias_variance(a["y"], a["X"].T, "zero_one", a["leaf"]),
}
INTEGERS = ["?", "i1", "u1", ">i2", "i4", "i8", "u8"]


def arguments(rng):
    """Mostly valid, and otherwise with one fault."""
    rows = 2 * rng.integers(5, 40)

    def labels(*shape):
        dtype = np.dtype(rng.choice(INTEGERS))
        lowest = int(rng.choice([0, 0, -3, 100, 2**40, 2**62])) * (dtype.kind != "b")
        codes = rng.integers(rng.choice([2, 5, 200]), size=(*shape, 2)) + lowest
        return codes.astype(dtype)[..., 0]

    x, z, w = rng.normal(size=rows), rng.normal(size=rows), rng.random(rows).round(1)
    weight = [None, w, w * 1e200, w * 1e-200, w.astype("f4"), w[::-1]][rng.integers(6)]
    given = {"y": labels(rows), "leaf": labels(rows), "X": labels(rows, 3), "x": x, "z": z}
    if (fault := rng.integers(12)) < 3:
        [x, z, w][fault][rng.integers(4)] = rng.choice([np.nan, np.inf, -1e300])
    elif fault == 3:
        given["leaf"] = given["leaf"][1:]
    elif fault == 4:
        w[:] = 0
    return given | {"w": weight}


def outcome(call, given):
    try:
        return call(given)
    except ValueError as error:
        return str(error)


def assert_same(a, b):
    if isinstance(a, tuple | list):
        assert len(a) == len(b)
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif isinstance(a, np.ndarray):
        np.testing.assert_array_equal(a, b, strict=True)
    else:
        assert a == b


@pytest.mark.parametrize("name", CALLS)
def test_the_same_results_and_errors(name):
    rng, results = np.random.default_rng(0), 0
    for _ in range(150):
        given = arguments(rng)
        unplain = {key: x if x is None else x.view(Unplain) for key, x in given.items()}
        found = outcome(CALLS[name], given)
        assert_same(found, outcome(CALLS[name], unplain))
        results += not isinstance(found, str)
    assert results > 75


@pytest.mark.parametrize("lowest", [0, -3, 2**31, 2**40])
@pytest.mark.parametrize("shift", [0, 2, 2**32, -(2**32)])
def test_votes_for_integers_are_those_for_their_names(lowest, shift):
    rng = np.random.default_rng(0)
    votes, y = rng.integers(4, size=(30, 1)) + lowest, rng.integers(4, size=30) + lowest + shift
    wanted = np.mean(votes[:, 0] != y)
    assert criteria.knn_risk(y, votes).tolist() == [wanted]
    assert fl.bias_variance(y, votes.T, "zero_one").loss == wanted
