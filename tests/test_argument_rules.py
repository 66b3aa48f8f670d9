"""The rules for weights, order, sums and subclasses are the same in every call that they reach."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.metrics
import torch
from sklearn.linear_model import LinearRegression

import fusedloss as fl
import layouts
from accuracy import raises
from fusedloss import criteria, metrics, plot
from fusedloss.adapters import jax as jax_adapter
from fusedloss.adapters import lightgbm, xgboost
from fusedloss.adapters import sklearn as adapter
from fusedloss.adapters import torch as torch_adapter
from stored_objects import flat

RNG = np.random.default_rng(0)
DATA = {
    "X": pd.DataFrame(RNG.integers(3, size=(12, 2)) + 0.0),
    "y": pd.Series(np.arange(12) % 2),
    "z": pd.Series(RNG.random(12)),
    "key": pd.Series(np.arange(12) % 3),
    "w": pd.Series(RNG.random(12)),
}
REGRESSION = LinearRegression().fit(DATA["X"], DATA["z"])
# Each call's own arguments, of which the last is the weight.
CALLS = {
    "loss": lambda y, z, w: fl.Logistic().value_and_grad(y, z, sample_weight=w),
    "reference": lambda y, z, w: fl.reference.Huber()(y, z, sample_weight=w),
    "multiclass": lambda y, X, w: fl.SoftmaxCrossEntropy()(y, X, sample_weight=w),
    "levels": lambda z, X, w: fl.Quantile([0.1, 0.9])(z, X, sample_weight=w),
    "curvature": lambda y, z, w: fl.Huber().grad_and_curvature(y, z, sample_weight=w),
    "constant": lambda y, z, w: fl.Huber().best_constant(y, offset=z, sample_weight=w),
    "class constant": lambda y, X, w: fl.SoftmaxCrossEntropy().best_constant(
        y, offset=X, sample_weight=w
    ),
    "evaluate": lambda y, z, key, w: fl.evaluate(y, {"a": z}, "mse", w, key).total,
    "compare": lambda y, X, w: fl.compare(y, X, "mae", sample_weight=w).stderr,
    "objective": lambda X, y, w: fl.LinearObjective(X, y, "mse", None, w)([1, 2, 3]),
    "reference objective": lambda X, y, w: fl.reference.LinearObjective(X, y, fl.Huber(), None, w)(
        [1, 2, 3]
    ),
    "regressor": lambda X, z, w: adapter.LinearRegressor().fit(X, z, w).coef_,
    "classifier": lambda X, y, w: adapter.LinearClassifier(penalty=fl.L2(1)).fit(X, y, w).coef_,
    "scorer": lambda X, z, w: adapter.scorer("mse")(REGRESSION, X, z, w),
    "score": lambda X, z, w: adapter.LinearRegressor().fit(DATA["X"], DATA["z"]).score(X, z, w),
    "gini": lambda y, w: criteria.gini(y, w),
    "gain": lambda y, key, w: criteria.gain_ratio(y, key, w),
    "tree": lambda z, key, w: criteria.tree_cost(z, key, "squared_error", 0, w),
    "split": lambda X, y, w: criteria.best_split(X, y, sample_weight=w),
    "categorical": lambda X, y, w: criteria.categorical_nb(X, y, sample_weight=w).log_likelihoods,
    "gaussian": lambda X, y, w: criteria.gaussian_nb(X, y, sample_weight=w).means,
    "model cost": lambda X, y, w: criteria.gaussian_nb(DATA["X"], DATA["y"]).cost(X, y, w),
    "knn": lambda y, X, w: criteria.knn_risk(y, X, w),
    "adaboost": lambda y, z, w: criteria.adaboost_step(y, z, w),
    "leaves": lambda y, z, key, w: criteria.leaf_constants("mae", y, z, key, w),
}
METRICS = {
    "mean_squared_error": lambda y, z, w: metrics.mean_squared_error(y, z, sample_weight=w),
    "r2_score": lambda y, z, w: metrics.r2_score(y, z, sample_weight=w),
    "log_loss": lambda y, z, w: metrics.log_loss(y, z, normalize=False, sample_weight=w),
    "zero_one_loss": lambda y, key, w: metrics.zero_one_loss(y, key, sample_weight=w),
}
each_call = pytest.mark.parametrize("call", (CALLS | METRICS).values(), ids=CALLS | METRICS)


def names_of(call):
    return call.__code__.co_varnames[: call.__code__.co_argcount]


def run(call, **changes):
    return flat(call(*((DATA | changes)[name] for name in names_of(call))))


@each_call
def test_a_weight_may_be_a_number_or_a_column(call):
    assert run(call, w=2.0) == pytest.approx(run(call, w=np.full(12, 2.0)), rel=1e-12)
    assert run(call, w=DATA["w"].to_frame()) == run(call)


@each_call
@pytest.mark.parametrize(
    ("weight", "message"),
    [
        (np.r_[1, -1, np.ones(10)], "sample_weight[1] is -1.0, but must be finite and >= 0"),
        (np.r_[1, np.inf, np.ones(10)], "sample_weight[1] is inf"),
        (np.ma.array(np.ones(12), mask=np.arange(12) == 1), "sample_weight[1] is masked"),
        (np.ones(11), "sample_weight has shape (11,), which is not a leading part"),
    ],
)
def test_a_bad_weight_gets_the_same_error(call, weight, message):
    with raises(message):
        run(call, w=weight)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_same_labels_in_another_order_are_refused(call):
    for name in names_of(call):
        with raises("the same index labels in different orders"):
            run(call, **{name: DATA[name][::-1]})
        unrelated = DATA[name].set_axis(np.arange(12)[::-1] + 1)
        assert run(call, **{name: unrelated}) == run(call)


@pytest.mark.parametrize("name", METRICS)
def test_metrics_go_by_position_as_scikit_learn_does(name):
    y, z = DATA["y"], DATA["key" if name == "zero_one_loss" else "z"][::-1]
    assert getattr(metrics, name)(y, z) == pytest.approx(getattr(sklearn.metrics, name)(y, z))


INDEXES = {
    "text": pd.Index(list("abc")),
    "repeats": pd.Index([1, 1, 2]),
    "NaN": pd.Index([np.nan, 1, 2]),
    "mixed": pd.Index([1, "b", None]),
    "times": pd.date_range("2024", periods=3, tz="UTC"),
    "levels": pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
    "categories": pd.CategoricalIndex(list("abc")),
    "nullable": pd.Index([3, None, 4], dtype="Int64"),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_any_kind_of_index(index):
    y = pd.Series([1.0, 2, 3], index)
    assert fl.SquaredError()(y, y.copy()) == 0
    for other in INDEXES.values():
        assert fl.SquaredError()(y, y.set_axis(other)) == 0
    with raises("y_true and y_pred have the same index labels"):
        fl.SquaredError()(y, y[::-1])
    with raises("y_true and predictions have the same index labels"):
        fl.bias_variance(y, y[::-1].to_frame().T, "mse")


@pytest.mark.parametrize("levels", [1, 2])
def test_a_repeated_hour_in_another_zone_is_the_same_label(levels):
    hours = pd.date_range("2023-10-29", periods=6, freq="h", tz="Europe/Berlin")
    local, utc = (
        pd.Series(np.arange(6.0), x if levels == 1 else [x, ["a"] * 6])
        for x in (hours, hours.tz_convert("UTC"))
    )
    assert fl.SquaredError()(local, utc) == 0
    with raises("the same index labels in different orders"):
        fl.SquaredError()(local, utc[::-1])


def test_rounds_in_a_list_are_aligned_too():
    y, frame = pd.Series([1.0, 2, 3]), pd.DataFrame({"a": [0.2, 1], "b": [0.8, 0]})
    assert fl.bias_variance(y, [y, y + 2], "mse") == (2, 1, 1, None)
    with raises("y_true and predictions[1] have the same index labels"):
        fl.bias_variance(y, [y, y[::-1]], "mse")
    with raises("predictions[0] and predictions[1] have the same columns"):
        fl.bias_variance([0, 1], [frame, frame[["b", "a"]]], "softmax_cross_entropy")


@pytest.mark.parametrize("fit", [criteria.gaussian_nb, criteria.categorical_nb])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_naive_bayes_knows_its_columns(fit, frame):
    a, b = [20.0, 22, 60, 62], [60.0, 62, 20, 22]
    model = pickle.loads(pickle.dumps(fit(frame({"a": a, "b": b}), [0, 0, 1, 1])))
    for X in (frame({"a": a, "b": b}), frame({"c": a, "d": b}), np.column_stack([a, b])):
        assert model.joint_log_likelihood(X).argmax(axis=1).tolist() == [0, 0, 1, 1]
    with raises("the same columns in different orders"):
        model.joint_log_likelihood(frame({"b": b, "a": a}))


def test_entries_for_classes_must_come_in_their_order():
    counts = pd.Series([0, 1, 1, 2, 2, 2]).value_counts()
    assert fl.SoftmaxCrossEntropy(class_weight=counts.sort_index()).class_weight == (1, 2, 3)
    with raises("class_weight has its classes out of order"):
        fl.SoftmaxCrossEntropy(class_weight=counts)
    joint, costs = pd.DataFrame([[0.0, 0.0]]), pd.DataFrame([[0, 1], [5, 0]])
    assert criteria.bayes_decision(joint, costs).tolist() == [1]
    with raises("the same index labels in different orders"):
        criteria.bayes_decision(joint, costs[::-1])
    # An array does not say in which order its classes come.
    assert criteria.bayes_decision(joint.to_numpy(), costs.loc[[1, 0], [1, 0]]).tolist() == [0]


def test_the_wrappers_align_targets_and_weights():
    y, w = DATA["y"], DATA["w"]
    for wrap, z in [(torch_adapter.wrap, torch.zeros(12)), (jax_adapter.wrap, np.zeros(12))]:
        assert float(wrap("mae")(z, y, w)) == pytest.approx(np.average(y, weights=w))
        with raises("y_true and sample_weight have the same index labels"):
            wrap("mae")(z, y, w[::-1])


def test_a_mask_is_honoured_or_refused():
    X, y = np.arange(5.0)[:, None], np.ma.masked_equal([0, 1, 2, 3, -9999.0], -9999)
    assert fl.SquaredError()([y, y], np.zeros((2, 5))) == 3.5
    assert fl.SquaredError()([[y, y.data * 0]], np.zeros((1, 2, 5))) == pytest.approx(14 / 9)
    model = adapter.LinearRegressor().fit(X, X[:, 0])
    assert adapter.scorer("mse")(model, X, y) == pytest.approx(0)
    for call in [
        lambda: fl.bias_variance(X[:, 0], [y, y], "mse"),
        lambda: adapter.LinearRegressor().fit(X, y),
        lambda: adapter.LinearRegressor().fit(y[:, None], X[:, 0]),
        lambda: model.predict(y[:, None]),
        lambda: model.score(X, y),
        lambda: torch_adapter.wrap("mse")(torch.zeros(5), y),
        lambda: torch_adapter.wrap("mse")(torch.zeros(5), torch.zeros(5), y),
        lambda: jax_adapter.wrap("mse")(np.zeros(5), y),
    ]:
        with raises("is masked"):
            call()


def test_a_null_in_a_dictionary_is_missing_in_a_list_and_in_a_wrapper():
    column = pa.chunked_array([pa.array([1.0, None]).dictionary_encode()])
    with raises("predictions[0, 1] is NaN"):
        fl.bias_variance([1, 2], [column, column], "mse")
    with raises("y_true[1] is NaN"):
        torch_adapter.wrap("mse")(torch.zeros(2), column)


@pytest.mark.parametrize("kind", [pl.Datetime("ns"), pl.Duration("ns"), pl.Date, pl.Time])
@pytest.mark.parametrize("other", [[0.5, 1, 2, 4], [1, 2, 3, 5]])
def test_times_beside_numbers_are_not_read_as_counts(kind, other):
    X, y = pl.DataFrame({"t": pl.Series([1, 2, 3, 4]).cast(kind), "x": other}), [0, 0, 1, 1]
    for call in [
        lambda: fl.LinearObjective(X, y, "mse"),
        lambda: criteria.gaussian_nb(X, y),
        lambda: criteria.best_split(X, y),
        lambda: adapter.LinearRegressor().fit(X, y),
    ]:
        with pytest.raises(TypeError, match=r"X\[0, 0\] is .*, not a real number"):
            call()


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_the_same_columns_in_another_order_are_refused(table):
    frame = table({"a": [0.2, 1], "b": [0.8, 0]})
    for call in (fl.SquaredError(), lambda *x: fl.evaluate(*x, "softmax_cross_entropy")):
        with raises("the same columns in different orders"):
            call(frame, frame[["b", "a"]])


def rows_of(classes, dtype):
    rows = np.random.default_rng(0).dirichlet(np.full(classes, 9), 70)
    return rows.astype(dtype)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("layout", [np.copy, np.asfortranarray, layouts.stepped])
@pytest.mark.parametrize("classes", [3, 200, 2000])
@pytest.mark.parametrize("factor", [0, 0.98, 1.02])
def test_rows_must_add_up_to_one(lib, factor, classes, layout, dtype):
    good, labels, weight = rows_of(classes, dtype), np.arange(70) % 3, np.arange(70) != 66
    bad = good.copy()
    bad[66] *= factor
    bad[0] *= 0.995
    weighed = lib.SoftmaxCrossEntropy(0.1, np.ones(classes))
    for loss, y, z, name in [
        (lib.CategoricalCrossEntropy(), labels, bad, "y_pred"),
        (lib.CategoricalCrossEntropy(1e-3), good, bad, "y_pred"),
        (lib.CategoricalCrossEntropy(), bad, good, "y_true"),
        (lib.SoftmaxCrossEntropy(), bad, good, "y_true"),
        (weighed, bad, good, "y_true"),
    ]:
        y, z = layout(y), layout(z)
        for out in (None, z.copy()) if dtype != "f2" else (None,):
            with raises(f"{name}[66] adds up to"):
                loss.value_and_grad(y, z if out is None else out, out=out)
        assert np.isfinite(loss(y, z, sample_weight=weight))


def test_sums_in_every_other_call():
    labels, ones, good = np.arange(70) % 3, np.ones((70, 3)), rows_of(3, float)
    name, softmax = "categorical_cross_entropy", fl.SoftmaxCrossEntropy()
    for call in (
        lambda: fl.evaluate(labels, ones, name),
        lambda: fl.evaluate(ones, good, softmax),
        lambda: fl.compare(labels, {"good": good, "ones": ones}, name),
        lambda: fl.bias_variance(labels, [good, ones], name),
        lambda: fl.bias_variance(labels, [good, good], softmax, noiseless=ones),
        lambda: softmax.best_constant(ones),
        lambda: fl.LinearObjective(good, ones, softmax),
        lambda: xgboost.metric(softmax, raw=False)(labels, ones),
        lambda: torch_adapter.wrap(name)(torch.tensor(ones), torch.tensor(labels)),
    ):
        with raises("adds up to 3, but must be a distribution"):
            call()
    assert fl.CategoricalCrossEntropy()([0], [[0.33] * 3]) == pytest.approx(-np.log(0.33))
    with pytest.warns(UserWarning, match="do not sum to one"):
        assert metrics.log_loss(labels, ones) == pytest.approx(0)


def test_a_mask_with_classes_on_the_wrong_axis_is_refused():
    mask = torch.nn.functional.one_hot(torch.arange(2 * 4 * 4).reshape(2, 4, 4) % 3, 3).movedim(
        -1, 1
    )
    with raises("adds up to"):
        fl.SoftmaxCrossEntropy()(mask, torch.zeros(mask.shape))


def test_the_hessian_allows_for_targets_that_add_up_to_nearly_one():
    X, y = rows_of(2, float), rows_of(3, float) * 0.992
    for lib in (fl, fl.reference):
        objective = lib.LinearObjective(X, y, fl.SoftmaxCrossEntropy(0.2))
        w, step = np.sin(np.arange(9.0)), 1e-6 * np.cos(np.arange(9.0))
        change = objective.value_and_grad(w + step)[1] - objective.value_and_grad(w - step)[1]
        np.testing.assert_allclose(2 * objective.hessp(w, step), change, 1e-6)


@pytest.mark.parametrize("parent", [fl.SquaredError, fl.reference.SquaredError])
@pytest.mark.parametrize("method", ["__call__", "value_and_grad", "_evaluate"])
def test_a_subclass_is_never_scored_as_its_parent(parent, method):
    mixin = type("Mixin", (), {method: lambda self, *_, **__: 7.0})
    loss, y, X = type("Linex", (mixin, parent), {})(), DATA["z"], DATA["X"]
    assert getattr(loss, method)(y, y) == 7
    for call in (
        lambda: loss.value_grad_hess(y, y),
        lambda: loss.best_constant(y),
        lambda: fl.evaluate(y, y, loss),
        lambda: fl.compare(y, X, loss),
        lambda: fl.bias_variance(y, X.T, loss),
        lambda: fl.LinearObjective(X, y, loss),
        lambda: fl.reference.LinearObjective(X, y, loss),
        lambda: criteria.leaf_constants(loss, y, y, y),
        lambda: plot.losses(loss),
        lambda: adapter.LinearRegressor(loss).fit(X, y),
        *(lambda f=f: f(loss) for f in (adapter.scorer, adapter.as_loss, xgboost.objective)),
        *(lambda f=f: f(loss) for f in (lightgbm.objective, torch_adapter.wrap, jax_adapter.wrap)),
    ):
        with raises(f"Linex overrides {method}", TypeError):
            call()


def test_subclasses_of_penalties_and_objectives():
    class Flat(fl.L2):
        def __call__(self, w):
            return 0.0

    class Shifted(fl.LinearObjective):
        def __call__(self, w):
            return super().__call__(w) + w[0]

    with raises("Flat overrides __call__", TypeError):
        fl.LinearObjective(DATA["X"], DATA["z"], "mse", Flat(1))
    with raises("Shifted overrides __call__", TypeError):
        Shifted(DATA["X"], DATA["z"], "mse").minimize()


def test_a_subclass_that_keeps_the_formula_works():
    class Wide(fl.Huber):
        def __init__(self):
            super().__init__(5.0)

    assert fl.evaluate([0], [9], Wide()).mean.item() == fl.Huber(5)([0], [9])


class Counted:
    reads = 0

    def __init__(self, values):
        self.values = np.array(values)

    def __array__(self, dtype=None, copy=None):
        self.reads += 1
        return self.values


@pytest.mark.parametrize("last", [1.0, np.nan])
def test_a_call_reads_each_argument_once(last):
    y, z, weight = Counted([1.0, 0]), Counted([[2.0], [last]]), Counted([1, 2])
    if last == 1:
        fl.Huber().value_and_grad(y, z, sample_weight=weight, out=np.empty(2))
    else:
        with raises("y_pred[1, 0] is NaN"):
            fl.Huber().value_and_grad(y, z, sample_weight=weight)
    assert (y.reads, z.reads, weight.reads) == (1, 1, 1)
