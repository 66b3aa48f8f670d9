"""The linear objective equals its reference, in every layout, and its derivatives are right."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.optimize
from scipy import sparse

import fusedloss as fl
from linear_problems import PIECEWISE_LINEAR, SMOOTH, problem
from loss_table import each_float


def assert_equals_reference(X, y, loss, *arguments, dense=None, hessian=True):
    ours = fl.LinearObjective(X, y, loss, *arguments)
    reference = fl.reference.LinearObjective(X if dense is None else dense, y, loss, *arguments)
    w, v = np.random.default_rng(1).normal(size=(2, reference.n_params)) / np.sqrt(X.shape[1])
    pairs = [
        (ours(w), reference(w)),
        *zip(ours.value_and_grad(w), reference.value_and_grad(w), strict=True),
    ]
    pairs += [(ours.hessp(at, v), reference.hessp(at, v)) for at in (w, w, v)]
    pairs += [(ours.hessian(w), reference.hessian(w))] if hessian else []
    for got, expected in pairs:
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-13 * np.abs(expected).max())


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    "loss", [*SMOOTH, *PIECEWISE_LINEAR, fl.ZeroOne(), fl.Perceptron()], ids=repr
)
def test_every_loss(loss, fit_intercept):
    X, y = problem(loss, 701)
    weight = np.arange(701) % 3
    y = np.where(weight > 0, y, np.nan)
    assert_equals_reference(X, y, loss, fl.ElasticNet(0.1), weight, fit_intercept)


@pytest.mark.parametrize("loss", SMOOTH, ids=repr)
def test_derivatives_match_differences(loss):
    objective = fl.LinearObjective(*problem(loss), loss, fl.L2(0.1))
    w, v = np.random.default_rng(1).normal(size=(2, objective.n_params))
    (above, above_grad), (below, below_grad) = (
        objective.value_and_grad(w + h * v) for h in (1e-6, -1e-6)
    )
    assert (above - below) / 2e-6 == pytest.approx(objective.value_and_grad(w)[1] @ v, rel=1e-6)
    np.testing.assert_allclose((above_grad - below_grad) / 2e-6, objective.hessp(w, v), 1e-6, 1e-8)
    np.testing.assert_allclose(objective.hessian(w) @ v, objective.hessp(w, v), 1e-10, 1e-13)


def with_long_indices(X):
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def unsorted_with_duplicates(X):
    runs = np.repeat(np.arange(len(X.indptr) - 1), np.diff(X.indptr))
    order = np.repeat(np.lexsort((-X.indices, runs)), 2)
    return type(X)((X.data[order] / 2, X.indices[order], 2 * X.indptr), X.shape)


def inside_nans(X):
    framed = np.full((len(X) + 2, X.shape[1] + 2), np.nan, X.dtype, "F" if X.flags.fnc else "C")
    framed[1:-1, 1:-1] = X
    return framed[1:-1, 1:-1]


LAYOUTS = {
    "C": np.asarray,
    "F": np.asfortranarray,
    "C, inside NaNs": inside_nans,
    "F, inside NaNs": lambda X: inside_nans(np.asfortranarray(X)),
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "CSR": sparse.csr_array,
    "CSC": sparse.csc_matrix,
    "CSR, 64-bit": lambda X: with_long_indices(sparse.csr_matrix(X)),
    "CSC, 64-bit": lambda X: with_long_indices(sparse.csc_array(X)),
    "CSR, unsorted": lambda X: unsorted_with_duplicates(sparse.csr_array(X)),
    "CSC, unsorted": lambda X: unsorted_with_duplicates(sparse.csc_array(X)),
}


@each_float
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_and_shape(isa, layout, dtype):
    shapes = [
        (1, 1, 2),
        (7, 3, 3),
        (2053, 1, 2),
        (2061, 8, 7),
        (333, 37, 4),
        (70, 130, 15),
        (19, 3001, 2),
        (531, 2100, 3),
    ]
    for rows, columns, classes in shapes:
        for loss in fl.Logistic(), fl.SoftmaxCrossEntropy(0, np.ones(classes)):
            X, y = problem(loss, rows, columns, classes=classes)
            X = np.where(abs(X) > 0.5, X, 0).astype(dtype)
            assert_equals_reference(
                LAYOUTS[layout](X), y, loss, dense=X, hessian=columns * classes < 200
            )


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        pl.DataFrame,
        np.int8,
        np.int64,
        np.float16,
        sparse.coo_array,
        sparse.lil_matrix,
        lambda X: sparse.csr_array(X.astype(int)),
        lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "int8"}),
    ],
)
def test_other_containers_are_converted(convert):
    X, y = problem(fl.Huber())
    assert_equals_reference(convert(X.round()), pd.Series(y), fl.Huber(), dense=X.round())


def test_targets_may_be_distributions_masked_or_ignored():
    X, y = problem(fl.MulticlassHinge())
    w, kept, by_class = np.linspace(-1, 1, 18), np.arange(120) % 4 > 0, [1, 3, 2]
    expected = fl.SoftmaxCrossEntropy(0, by_class)(
        y[kept], np.c_[X, np.ones(120)][kept] @ w.reshape(3, 6).T
    )
    for targets, weight, ignored in [
        (np.eye(3)[y], kept, None),
        (np.ma.masked_array(y, ~kept), None, None),
        (np.where(kept, y, -100), None, -100),
    ]:
        objective = fl.LinearObjective(
            X, targets, fl.SoftmaxCrossEntropy(0, by_class, ignored), None, weight
        )
        assert objective(w) == pytest.approx(expected, rel=1e-14)
    assert fl.LinearObjective(X, y, "multiclass_hinge", n_classes=5).n_params == 30


@each_float
@pytest.mark.parametrize("layout", ["C", "F", "C, inside NaNs", "CSR", "CSC, 64-bit"])
def test_features_are_not_copied(layout, dtype):
    X = LAYOUTS[layout](np.ones((5000, 200), dtype))
    tracemalloc.start()
    fl.LinearObjective(X, np.ones(5000), "huber").value_and_grad(np.ones(201))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400_000


@pytest.mark.parametrize("layout", ["C", "F", "CSR", "CSC"])
@pytest.mark.parametrize("loss", [fl.Logistic(), fl.SoftmaxCrossEntropy(), fl.Hinge()], ids=repr)
def test_threads_do_not_change_the_bits(set_threads, layout, loss):
    X, y = problem(loss, 9001, 23)
    results = []
    for threads in 1, 2, 3:
        set_threads(threads)
        objective = fl.LinearObjective(LAYOUTS[layout](X), y, loss, fl.L2(0.01))
        w = np.linspace(-1, 1, objective.n_params)
        parts = (
            *objective.value_and_grad(w),
            objective.hessp(w, w),
            objective.hessian(w),
            objective.minimize().coef,
        )
        results.append(b"".join(np.asarray(part).tobytes() for part in parts))
    assert len(set(results)) == 1


@pytest.mark.parametrize(
    "method", ["BFGS", "CG", "L-BFGS-B", "Newton-CG", "trust-krylov", "trust-constr"]
)
def test_it_plugs_into_scipy(method):
    objective = fl.LinearObjective(*problem(fl.Logistic()), fl.Logistic(), fl.L2(0.01))
    options = {"hessp": objective.hessp} if method[0] in "Nt" else {}
    result = scipy.optimize.minimize(
        objective.value_and_grad, np.zeros(6), jac=True, method=method, **options
    )
    assert result.fun == pytest.approx(objective.minimize().value, rel=1e-6)


def test_tails_and_tiny_weights():
    objective = fl.LinearObjective([[1.0], [1.0]], [1, 0], "logistic", None, [1e-300, 0], False)
    assert np.append(*objective.value_and_grad([40])) == pytest.approx(
        (4.24835425529e-18, -4.24835425529e-18), rel=1e-11, abs=0
    )
    assert fl.LinearObjective([[1.0]], [0], "poisson_log_link")([709, 0]) == pytest.approx(
        np.exp(709)
    )


def test_it_pickles():
    objective = fl.LinearObjective(*problem(fl.Huber()), "huber", fl.L1(0.1), fit_intercept=False)
    assert pickle.loads(pickle.dumps(objective))(np.ones(5)) == objective(np.ones(5))


def spoiled(X, value):
    X = np.array(X)
    X[3, 1] = value
    return X


@pytest.mark.parametrize("library", [fl, fl.reference], ids=["kernels", "reference"])
@pytest.mark.parametrize("layout", ["C", "F", "CSR", "CSC"])
@pytest.mark.parametrize(("value", "text"), [(np.nan, "NaN"), (-np.inf, "-inf")])
def test_a_bad_feature_is_located(library, layout, value, text):
    with pytest.raises(ValueError, match=rf"X\[3, 1\] is {text}, but must be finite"):
        library.LinearObjective(
            LAYOUTS[layout](spoiled(np.eye(5), value)), np.ones(5), fl.Huber(), None, np.eye(5)[0]
        )


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(
    ("part", "values"),
    [
        ("indices", [0, 3, 2]),
        ("indices", [0, -1, 2]),
        ("indices", [0, 1]),
        ("indices", [0.0, 1.0, 2.0]),
        ("data", [1.0]),
        ("indptr", [0, 2, 1, 3]),
        ("indptr", [0, 1, 2, 10**6]),
        ("indptr", [-(10**6), 1, 2, 3]),
        ("indptr", [0, 3]),
    ],
)
def test_a_malformed_sparse_matrix(form, part, values):
    X = form(np.eye(3))
    setattr(X, part, np.array(values))
    with pytest.raises(ValueError, match="malformed sparse matrix"):
        fl.LinearObjective(X, np.ones(3), "mse")


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("part", ["indices", "indptr"])
@pytest.mark.parametrize("value", [2**31 - 1, -(2**31)])
def test_a_sparse_matrix_spoiled_later_stays_inside_its_arrays(form, part, value):
    X = form(np.ones((50, 4)))
    objective = fl.LinearObjective(X, np.ones(50), "mse")
    getattr(X, part)[1::2] = value
    assert np.isfinite(objective.value_and_grad(np.ones(5))[1]).all()


EYE, ONES = np.eye(3), np.ones(3)
BAD = {
    "row for each sample": lambda: fl.LinearObjective(ONES, ONES, "mse"),
    "no rows": lambda: fl.LinearObjective(EYE[:0], [], "mse"),
    r"y has shape \(2,\) but X has 3 rows": lambda: fl.LinearObjective(EYE, [1, 2], "mse"),
    r"y\[1\] is 2, but must be a binary label": lambda: fl.LinearObjective(EYE, [1, 2, 0], "hinge"),
    r"y\[2\] is 1.5, but must be a class index": lambda: fl.LinearObjective(
        EYE, [1, 2, 1.5], "multiclass_hinge"
    ),
    "give n_classes": lambda: fl.LinearObjective(EYE, [0, 1, 10**9], "multiclass_hinge"),
    "adds up to 0.5": lambda: fl.LinearObjective(EYE, EYE / 2, "softmax_cross_entropy"),
    r"sample_weight\[0\] is -1": lambda: fl.LinearObjective(EYE, ONES, "mse", None, [-1, 1, 1]),
    "mean of nothing": lambda: fl.LinearObjective(EYE, ONES, "mse", None, 0 * ONES),
    "takes probabilities": lambda: fl.LinearObjective(EYE, ONES, "binary_cross_entropy"),
    r"must be \(4,\): 3 coefficients and an intercept": lambda: fl.LinearObjective(
        EYE, ONES, "mse"
    )(ONES),
    r"v has shape \(5,\)": lambda: fl.LinearObjective(EYE, ONES, "mse").hessp(
        np.ones(4), np.ones(5)
    ),
    r"w\[1\] is NaN": lambda: fl.LinearObjective(EYE, ONES, "mse")([1, np.nan, 1, 1]),
    "overflow": lambda: fl.LinearObjective(sparse.csr_array([[1e200, -1e200]]), [1], "mse")(
        [1e200, 1e200, 0]
    ),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input(message):
    with pytest.raises(ValueError, match=message):
        BAD[message]()
