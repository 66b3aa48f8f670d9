"""What each loss of the catalogue says of itself is true. No loss is named here."""

import functools
import inspect

import mpmath
import numpy as np
import pytest
from mpmath import mpf
from scipy import optimize

import fusedloss as fl
from accuracy import assert_close, differentiate, raises
from fusedloss import _core
from fusedloss._inputs.arrays import as_input
from fusedloss._loss.traits import Smoothness, Traits
from fusedloss.losses import CATALOGUE
from loss_table import RMSE, ROWS, each_class, each_float, each_row

ORDINARY_ROWS = [
    row
    for row in [*ROWS, RMSE]
    if all(x == 0 or 1e-3 < abs(x) < 1e3 for x in row.parameters.values())
]
each_ordinary_row = pytest.mark.parametrize("row", ORDINARY_ROWS, ids=repr)


def targets_of(traits):
    lowest = traits.family.targets.lowest
    return [0.0, 1.0] if traits.has_labels else [0.0, 2.0] if lowest <= 0 else [2.0]


def line_of_scores(traits):
    if traits.family.takes == "probabilities":
        return np.linspace(0.001, 0.999, 20_001)
    return np.linspace(0.05 if traits.family.takes == "means" else -12, 12, 20_001)


@pytest.mark.parametrize("loss", CATALOGUE.values(), ids=CATALOGUE)
def test_no_trait_is_inherited_or_has_a_default(loss):
    assert "_traits" in vars(loss)
    assert not Traits._field_defaults


@pytest.mark.parametrize("parameters", [(), (1.0, 2.0), (1.0, 2.0, 3.0)])
def test_a_formula_gets_exactly_its_parameters(parameters):
    with raises(f"parameter_count of 1, but was given {len(parameters)}"):
        _core.pointwise_kernel("Huber", parameters, (0, 1), (0, 1), (), None)


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_parameter_is_checked(name):
    for parameter in inspect.signature(CATALOGUE[name]).parameters:
        for lib in (fl, fl.reference):
            for value in (np.nan, np.inf, -np.inf, 10**400, "1"):
                with pytest.raises((ValueError, TypeError), match=parameter):
                    getattr(lib, name)(**{parameter: value})


@functools.cache
def limits_of(row, y, sign):
    """From the exact terms at two huge scores: each grows without bound, fades, or has settled."""
    with mpmath.workprec(8000):
        parameters = {name: mpf(value) for name, value in row.parameters.items()}
        near, far = (
            differentiate(
                lambda z: row.exact(mpf(y), z, **parameters), sign * mpf(2) ** k, mpf(2) ** -60
            )
            for k in (1000, 2000)
        )
        return [
            0.0
            if abs(b) < mpf(2) ** -1100 or abs(b) < 0.8 * abs(a)
            else float(mpmath.sign(b) * mpmath.inf if abs(b) > 1.2 * abs(a) else b)
            for a, b in zip(near, far, strict=True)
        ]


@each_float
@each_row
def test_an_infinite_score_gives_the_limit(lib, row, dtype):
    traits = row.build()._traits
    domain = traits.family.predictions
    for z in {domain.lowest, domain.highest} & {-np.inf, np.inf}:
        for y in targets_of(traits):
            with np.errstate(over="ignore"):
                limits = dtype(limits_of(row, y, int(np.sign(z))))
            got = row.build(lib).value_grad_hess(dtype([y]), dtype([z]), reduction="none")
            assert_close(np.ravel(got), limits, dtype)


@each_ordinary_row
def test_convexity_and_smoothness(row):
    loss = row.build()._averaged
    traits, z = loss._traits, line_of_scores(loss._traits)
    targets = targets_of(traits) + [-2.0] * (traits.family.targets.lowest < -1)
    bends_down, jumps = False, np.zeros(3, bool)
    for y in targets:
        terms = loss.value_grad_hess(np.full_like(z, y), z, reduction="none")
        bends_down |= (np.diff(terms[0], 2) < -1e-12 * (1 + abs(terms[0][1:-1]))).any()
        for order, term in enumerate(terms):
            steps = abs(np.diff(term))
            jumps[order] |= (steps[2:-2] > 1e-6 + 5 * np.maximum(steps[:-4], steps[4:])).any()
        if traits.smoothness is Smoothness.QUADRATIC:
            assert np.ptp(terms[2]) == 0
        if traits.pieces:
            x = z * (2 * y - 1) if traits.has_labels else z - y
            pieces = [slope * x + offset for slope, offset in zip(*traits.pieces, strict=True)]
            np.testing.assert_allclose(terms[0], np.max(pieces, axis=0), 0, 1e-14)
    # A class whose convexity depends on a parameter may be modest about it.
    assert not (traits.is_convex and bends_down)
    assert traits.is_convex or bends_down or row.parameters
    first_jump = {
        Smoothness.STEP: 0,
        Smoothness.ONCE: 2,
        Smoothness.TWICE: 3,
        Smoothness.QUADRATIC: 3,
    }
    assert [*jumps, True].index(True) == first_jump.get(traits.smoothness, 1)


def awkward_samples(traits, seed):
    """Clusters, ties and outliers, which give a loss that is not convex several wells."""
    rng = np.random.default_rng(seed)
    n = rng.choice([2, 3, 5, 12, 40])
    y = rng.choice(rng.normal(size=4) * rng.choice([2, 10, 30]), n) + rng.normal(size=n) * (
        seed % 2
    )
    y = np.array([0.0, 0, 0, 10, 40]) if seed == 0 else y
    if traits.has_labels:
        y = np.arange(len(y)) % 2.0
    elif not traits.is_of_residuals:
        y = abs(y) + 0.1
    weight = rng.choice([0.2, 1, 5], len(y)) if seed % 3 == 1 else None
    spread = 10 if traits.has_labels or traits.is_of_residuals else 1
    has_offset = traits.constant.takes_offsets and seed % 4 > 1
    return y, weight, rng.normal(size=len(y)) * spread if has_offset else None


@each_ordinary_row
def test_no_constant_anywhere_is_better_than_the_best(row):
    loss = row.build()
    traits = loss._traits
    if isinstance(traits.constant, str):
        with raises(traits.constant):
            loss.best_constant([1])
        return
    grid = line_of_scores(traits) * (1 if traits.family.takes == "probabilities" else 8)
    for seed in range(24):
        y, weight, offset = awkward_samples(traits, seed)
        found = [
            row.build(lib).best_constant(y, sample_weight=weight, offset=offset)
            for lib in (fl, fl.reference)
        ]
        z = np.append(found, grid[::3])[:, None] + (0 * y if offset is None else offset)
        losses = loss._averaged(np.broadcast_to(y, z.shape), z, reduction="none")
        costs = np.average(losses, 1, weight)
        assert costs[:2].max() <= costs.min() + 1e-9 * abs(costs.min()) + 1e-20, (seed, found)


@each_class
def test_the_link_turns_the_best_score_into_the_mean(row):
    loss = row.build()
    traits = loss._traits
    if traits.link is None:
        with raises("no inverse link"):
            loss.inverse_link([0.0])
    elif traits.family.kind == "log mean" or (traits.has_labels and traits.is_convex):
        y = np.array([0, 1, 1, 1]) if traits.has_labels else np.array([1, 2, 3, 9])
        bounds = (0.01, 0.99) if traits.family.takes == "probabilities" else (-5, 5)
        best = optimize.minimize_scalar(lambda z: loss(y, np.full(4, z)), bounds=bounds).x
        assert loss.inverse_link(best) == pytest.approx(y.mean(), rel=1e-4)
    else:
        assert (loss.inverse_link([0.25]) == 0.25) != traits.has_labels


@each_float
@each_class
def test_the_link_undoes_its_inverse(row, dtype):
    loss, z = row.build(), np.linspace(0.1, 0.9, 9, dtype=dtype)
    if link := loss._traits.link:
        np.testing.assert_allclose(link.scores_of(as_input("z", loss.inverse_link(z))), z, 1e-5)
