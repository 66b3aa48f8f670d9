"""Seeded random calls: each gives the reference's result, or an error where the reference does.

`--fuzz-cases` sets how many. A failure's output ends with its seed.
"""

import numpy as np
import pytest
import sklearn.metrics

import fusedloss as fl
import linear_problems
import loss_table
import row_table
from accuracy import assert_same_bits
from fusedloss import _core, criteria
from fusedloss.reference import criteria as plain_criteria
from fuzzing import Fuzzer
from plain_evaluation import plain_cells

FORMS = ["__call__", "value_and_grad", "value_grad_hess", "grad_and_curvature"]


@pytest.fixture
def fuzzers(request, isa, set_threads):
    def each():
        for seed in range(request.config.getoption("fuzz_cases")):
            print("seed", seed)
            set_threads(1 + seed % 3)
            yield Fuzzer([seed, sum(isa.encode())])

    return each()


def outcome(call, *arguments, **options):
    """The results, and None for a clean refusal."""
    try:
        results = call(*arguments, **options)
    except (ValueError, TypeError) as error:
        if isinstance(error, _core.InvalidInput):
            raise
        print(error)
        return None
    return [np.array(x) for x in (results if isinstance(results, tuple) else [results])]


def assert_alike(got, expected, tolerance, scale=0.0):
    """Relative to the largest entry, or to `scale` for sums that may cancel."""
    assert (got is None) == (expected is None)
    for ours, theirs in zip(got or [], expected or [], strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        largest = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=scale))
        np.testing.assert_allclose(
            ours.astype(float), theirs.astype(float), 0, tolerance * largest + 1e-37
        )


def assert_few_were_refused(refused, most):
    """A fuzzer whose cases both sides refuse compares nothing."""
    assert np.mean(refused) < most, f"{np.mean(refused):.0%} of the cases were refused"


def random_call(fuzzer):
    if fuzzer.chance(0.6):
        row = fuzzer.pick([*loss_table.ROWS, loss_table.RMSE])
        shape = losses = fuzzer.shape(60_000)
        y, z = row.draw(shape, seed=fuzzer.rng)
    else:
        row, classes = fuzzer.pick(row_table.ROWS), fuzzer.length(5000)
        losses = fuzzer.shape(60_000 // classes)
        y, z = row.draw((*losses, classes), seed=fuzzer.rng)
    y, z = (fuzzer.retyped(fuzzer.poisoned(np.asarray(x))) for x in (y, z))
    weight = fuzzer.weights(losses[: fuzzer.rng.integers(len(losses) + 1)])
    y, z, weight = map(fuzzer.laid_out, (y, z, weight))
    if z.size and z.ndim and fuzzer.chance(0.1):
        z = fuzzer.with_shared_items(z)
    if fuzzer.chance(0.05) and y.dtype.kind != "V":
        y = np.ma.array(y, mask=fuzzer.rng.random(y.shape) < 0.1)
    return row, y, z, weight


def test_losses(fuzzers):
    refused = []
    for fuzzer in fuzzers:
        row, y, z, weight = random_call(fuzzer)
        form, options = fuzzer.pick(FORMS), {"sample_weight": weight}
        if form != "grad_and_curvature":
            options["reduction"] = fuzzer.pick(["mean", "sum", "none"])
        before = z.tobytes()
        got, expected = (
            outcome(getattr(row.build(lib), form), y, z, **options) for lib in (fl, fl.reference)
        )
        assert z.tobytes() == before
        is_single = z.itemsize <= 4
        assert_alike(got, expected, 3e-5 if is_single else 1e-12, 1e-2 * ("LogLink" in row.name))
        refused.append(got is None)
    assert 0 < np.mean(refused) < 0.5


def test_overlaps(fuzzers):
    """All five arrays are cut from one buffer, at random places and strides."""
    refused = []
    for fuzzer in fuzzers:
        shape, dtype = (fuzzer.length(70), fuzzer.pick([1, 3])), np.dtype(fuzzer.pick(["f4", "f8"]))
        span = 4 * shape[0] * shape[1]
        memory = fuzzer.rng.random(14 * span).astype(dtype)

        def cut(fuzzer=fuzzer, memory=memory, shape=shape, span=span):
            step = fuzzer.pick([1, 1, 1, -1, 2, 3, -3])
            items = memory[span + fuzzer.rng.integers(12 * span) :: step]
            return items[: shape[0] * shape[1]].reshape(shape, order=fuzzer.pick("CF"))

        y, z, weight, grad, hess = (cut() for _ in range(5))
        grad = z if fuzzer.chance(0.3) else grad
        loss = fuzzer.pick([fl.Huber(0.2), fl.Logistic(), fl.SoftmaxCrossEntropy()])
        if loss._traits.classes:
            weight = weight[:, 0]
            y /= y.sum(axis=1, keepdims=True)
        expected = outcome(loss.value_grad_hess, y.copy(), z.copy(), sample_weight=weight.copy())
        overlaps = np.shares_memory(grad, hess) or any(
            np.shares_memory(out, x)
            and not (x is z and out.__array_interface__ == x.__array_interface__)
            for out in (grad, hess)
            for x in (y, z, weight)
        )
        before = memory.copy()
        got = outcome(loss.value_grad_hess, y, z, sample_weight=weight, out=(grad, hess))
        if got is None:
            assert overlaps
            assert_same_bits([memory], [before])
        else:
            assert_alike(got, expected, 16 * np.finfo(dtype).eps)
        refused.append(got is None)
    assert 0 < np.mean(refused) < 0.8


def test_metrics(fuzzers):
    names = [name for name in fl.metrics.__all__ if not name.endswith("_loss") or "pinball" in name]
    refused = []
    for fuzzer in fuzzers:
        name, options = fuzzer.pick(names), {}
        shape = (1 + fuzzer.length(5000), *fuzzer.pick([(), (), (1,), (2,), (3,), (17,), (70,)]))
        y, z = (fuzzer.retyped(x, ["f4", "f8"]) for x in 0.1 + fuzzer.rng.random((2, *shape)))
        y, z = (fuzzer.poisoned(x, poisons=[np.nan, np.inf, -2, 1e4]) for x in (y, z))
        plain_weight = None if fuzzer.chance(0.5) else 0.1 + fuzzer.rng.random(len(y))
        if "deviance" not in name:
            options["multioutput"] = fuzzer.pick(["raw_values", "uniform_average"])
        y, z, weight = map(fuzzer.laid_out, (y, z, plain_weight))
        got = outcome(getattr(fl.metrics, name), y, z, sample_weight=weight, **options)
        wide = (x.astype(float) for x in (y, z))
        with np.errstate(all="ignore"):
            expected = outcome(
                getattr(sklearn.metrics, name), *wide, sample_weight=plain_weight, **options
            )
        assert_alike(got, expected, 1e-5 if z.itemsize == 4 else 1e-11, 1.0)
        refused.append(got is None)
    assert_few_were_refused(refused, 0.35)


def test_evaluate(fuzzers):
    refused = []
    for fuzzer in fuzzers:
        rows = fuzzer.length(60_000)
        row = fuzzer.pick([*loss_table.ONE_ROW_PER_CLASS[:-1], *row_table.PLAIN_ROWS])
        shape = (rows, 1 + fuzzer.length(60_000 // rows)) if row in row_table.ROWS else rows
        y, z = row.draw(shape, seed=fuzzer.rng)
        y, weight = fuzzer.retyped(y, ["f8"]), fuzzer.weights(rows)
        z = fuzzer.retyped(fuzzer.poisoned(z, poisons=[np.nan]), ["f8"])
        keys = [
            fuzzer.rng.integers(fuzzer.pick([1, 2, 4]), size=rows)
            for _ in range(fuzzer.pick([0, 1, 2]))
        ]
        keys = [np.sort(key) if fuzzer.chance(0.3) else key for key in keys]
        keys = [key * fuzzer.pick([1, 1, 10**12]) for key in keys]
        models = {k: fuzzer.laid_out(z) for k in range(fuzzer.pick([1, 2, 3, 9]))}
        by = [fuzzer.laid_out(fuzzer.retyped(key, ["f4", "f8", "U13"])) for key in keys]
        arguments = fuzzer.laid_out(y), models, row.build(), fuzzer.laid_out(weight), by or None

        loss, wide = row.build(fl.reference), z.astype(float)
        refused.append(outcome(loss, y, wide, sample_weight=weight, reduction="sum") is None)
        if refused[-1]:
            assert outcome(fl.evaluate, *arguments) is None
            continue
        counts = None if weight is None else weight.astype(float) > 0
        losses = loss(y, wide, sample_weight=counts, reduction="none")
        expected = plain_cells(losses, None if weight is None else weight.astype(float), keys)
        report = fl.evaluate(*arguments)
        scale = np.abs(losses).max()
        for field in ("count", "weight", "mean", "stderr"):
            got = getattr(report, field)[-1, 0].astype(float)
            assert_alike([got], [expected[field].to_numpy()], 1e-11, scale)
    assert_few_were_refused(refused, 0.25)


def test_linear_objectives(fuzzers):
    refused = []
    for fuzzer in fuzzers:
        loss = fuzzer.pick(linear_problems.SMOOTH + linear_problems.PIECEWISE_LINEAR)
        rows = fuzzer.length(5000)
        X, y = linear_problems.problem(
            loss, rows, fuzzer.length(min(130, 40_000 // rows)), fuzzer.rng
        )
        X = fuzzer.poisoned(
            X * (fuzzer.rng.random(X.shape) < fuzzer.pick([0.02, 0.3, 1])), 0.05, [np.nan, np.inf]
        )
        is_sparse = fuzzer.chance(0.5)
        X = fuzzer.retyped(X, ["f4", "f8"] if is_sparse else ["f2", "f4", "f4", "f8", "f8"])
        given = (
            fuzzer.compressed(X.astype(np.result_type(X, "f4")))
            if is_sparse
            else fuzzer.laid_out(X)
        )
        others = (
            fuzzer.laid_out(fuzzer.retyped(y, ["f4", "f8"])),
            loss,
            fuzzer.pick(linear_problems.PENALTIES),
            fuzzer.laid_out(fuzzer.weights(rows)),
            fuzzer.chance(0.7),
        )
        if is_sparse and fuzzer.chance(0.1) and fuzzer.malform(given):
            with pytest.raises(ValueError, match="malformed"):
                fl.LinearObjective(given, *others)
            refused.append(True)
            continue

        def results(lib, X, others=others):
            objective = lib.LinearObjective(X, *others)
            w, v = np.random.default_rng(0).normal(size=(2, objective.n_params)) / X.shape[1]
            hessian = objective.hessian(w) if objective.n_params < 100 else 0.0
            return objective(w), *objective.value_and_grad(w), objective.hessp(w, v), hessian

        got = outcome(results, fl, given)
        assert_alike(got, outcome(results, fl.reference, X), 1e-10, 1.0)
        refused.append(got is None)
    assert_few_were_refused(refused, 0.3)


def test_criteria(fuzzers):
    for fuzzer in fuzzers:
        rng, rows = fuzzer.rng, 1 + fuzzer.length(1100)
        y, leaf = (
            fuzzer.retyped(rng.integers(fuzzer.pick([2, 3, 9]), size=rows), ["f4", "f8"])
            for _ in "yl"
        )
        table = fuzzer.retyped(rng.integers(4, size=(rows, fuzzer.length(9))), ["f2", "f4", "f8"])
        X = fuzzer.retyped(
            table.astype(float) + rng.integers(3, size=table.shape) / 4, ["f2", "f4", "f8"]
        )
        target, score = (fuzzer.retyped(x, ["f4", "f8"]) for x in rng.normal(size=(2, rows)))
        weight = (
            None if fuzzer.chance(0.5) else np.append([1.0, 1.0], rng.choice([0, 0.5, 3], rows - 2))
        )
        y, leaf, table, X, target, score, weight = map(
            fuzzer.laid_out, (y, leaf, table, X, target, score, weight)
        )
        loss = fuzzer.pick([fl.SquaredError(), fl.AbsoluteError(), fl.Huber(), fl.Quantile(0.8)])
        impurity = fuzzer.pick(["gini", "entropy", "misclassification"])
        for name, *arguments in [
            ("entropy", y),
            ("gini", y),
            ("information_gain", y, leaf),
            ("gain_ratio", y, leaf),
            ("tree_cost", y, leaf, impurity, 0.5),
            ("tree_cost", target.astype(float), leaf, "squared_error", 0.5),
            ("knn_risk", y, table),
            ("adaboost_step", y > 0, score),
            ("leaf_constants", loss, target, score, leaf),
        ]:
            got, expected = (
                outcome(getattr(module, name), *arguments, sample_weight=weight)
                for module in (criteria, plain_criteria)
            )
            assert_alike(*([x.astype(float) for x in each] for each in (got, expected)), 1e-10, 1.0)
        splits = [
            module.best_split(X, y, impurity, 1, weight) for module in (criteria, plain_criteria)
        ]
        assert_alike(*(split and [np.array(split[2])] for split in splits), 1e-10, 1.0)
        joint = criteria.categorical_nb(table, y, sample_weight=weight).joint_log_likelihood(table)
        expected = plain_criteria.categorical_joint(table, y, table, sample_weight=weight)
        assert_alike([joint], [expected], 1e-10, 1.0)
        costs = rng.random((joint.shape[1], 3))
        assert_same_bits(
            *(
                [module.bayes_decision(fuzzer.laid_out(joint), costs)]
                for module in (criteria, plain_criteria)
            )
        )
        if X[:2].astype(float).std(axis=0).any():
            joint = criteria.gaussian_nb(X, y, sample_weight=weight).joint_log_likelihood(X)
            wide = X.astype(float)
            assert_alike(
                [joint],
                [plain_criteria.gaussian_joint(wide, y, wide, sample_weight=weight)],
                1e-8,
                1.0,
            )
