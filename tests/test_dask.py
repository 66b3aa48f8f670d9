"""The Dask adapter, on a cluster of two worker processes."""

import os
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster

import fusedloss as fl
from fusedloss.adapters import dask as adapter
from linear_problems import problem
from plain_evaluation import LEVELS, assert_same, forecasts


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def forecast_report(evaluate, table):
    columns = table[[f"q{level}" for level in LEVELS]]
    return evaluate(
        table.y, columns, fl.Quantile(LEVELS), table.w, [table.region, table.horizon], "omit"
    )


def test_a_data_frame_with_uneven_groups_and_empty_partitions(client):
    table = forecasts().sort_values("horizon", ignore_index=True)
    frame = dd.from_pandas(table, npartitions=19)
    report = forecast_report(adapter.evaluate, frame[frame.horizon != 2])
    assert_same(report, forecast_report(fl.evaluate, table[table.horizon != 2]))


def test_columns_of_a_shuffled_frame_stay_together(client):
    table = forecasts()
    frame = dd.from_pandas(table, npartitions=5).shuffle("horizon")
    assert_same(forecast_report(adapter.evaluate, frame), forecast_report(fl.evaluate, table))


def test_a_number_as_the_weight(client):
    table = forecasts().dropna()
    frame = dd.from_pandas(table, npartitions=3)
    for y in (frame.y, da.from_array(table.y.to_numpy(), 100)):
        assert adapter.evaluate(y, y + 1, "mae", 2).total.item() == pytest.approx(2 * len(table))
    objective = adapter.LinearObjective(frame[["y"]], frame.y, "mae", sample_weight=2)
    assert objective([1, 3]) == pytest.approx(3)


def test_arrays_with_other_chunks(client):
    rng = np.random.default_rng(0)
    y, z, key = rng.integers(4, size=999), rng.normal(size=(999, 4)), rng.integers(3, size=999)
    models = {"a": da.from_array(z, (170, 2)), "b": da.from_array(-z, 400)}
    report = adapter.evaluate(da.from_array(y, 100), models, "softmax_cross_entropy", by={"k": key})
    assert_same(report, fl.evaluate(y, {"a": z, "b": -z}, "softmax_cross_entropy", by={"k": key}))


def test_a_worker_that_is_lost_midway(client, tmp_path):
    def load(part, partition_info):
        with open(tmp_path / "loads", "a") as log:
            print(os.getpid(), file=log)
        loads = Path(tmp_path / "loads").read_text().split()
        if loads.count(str(os.getpid())) == 4 and not (tmp_path / "lost").exists():
            (tmp_path / "lost").touch()
            os._exit(1)
        return part

    table = forecasts()
    frame = dd.from_pandas(table, npartitions=20)
    calm = forecast_report(adapter.evaluate, frame)
    assert_same(
        forecast_report(adapter.evaluate, frame.map_partitions(load, meta=frame._meta)), calm, 0
    )
    assert (tmp_path / "lost").exists()
    # Some partitions were loaded again, but not once for each of the five arguments.
    assert 20 < len((tmp_path / "loads").read_text().split()) < 40
    client.wait_for_workers(2, timeout=60)


def test_bad_input(client):
    y = da.from_array(np.array([1, 2, 3, np.nan]), 2)
    with pytest.raises(ValueError, match=r"in partition 1, y_pred\['a'\]\[1\] is NaN"):
        adapter.evaluate(da.ones(4, chunks=2), {"a": y}, "mse")
    with pytest.raises(ValueError, match="y_pred has 5 rows"):
        adapter.evaluate(y, da.ones(5), "mse")
    with pytest.raises(ValueError, match="same partitions"):
        adapter.evaluate(*(dd.from_pandas(forecasts().w, npartitions=k) for k in (2, 3)), "mse")
    with pytest.raises(TypeError, match="must be a Dask"):
        adapter.evaluate([1], [1], "mse")


@pytest.mark.parametrize(
    ("loss", "penalty"),
    [
        (fl.SoftmaxCrossEntropy(), fl.L1(0.02)),
        (fl.RootMeanSquaredError(), fl.L2(0.1)),
        (fl.Quantile(0.8), fl.L1(0.02)),
    ],
    ids=repr,
)
def test_a_linear_objective_over_blocks(client, loss, penalty):
    """Sorted, so that blocks lack classes; one block is empty, and one has no weight."""
    X, y = problem(loss, 300)
    X, y, weight = X[y.argsort()], np.sort(y), np.r_[np.zeros(20), 1 + np.arange(280) % 3]
    chunks = (20, 0, 100, 180)
    local = fl.LinearObjective(X, y, loss, penalty, weight)
    spread = adapter.LinearObjective(
        da.from_array(X, (chunks, 2)), da.from_array(y, 77), loss, penalty, weight
    )
    w = np.linspace(-1, 1, local.n_params)
    for call in (
        lambda f: np.append(*f.value_and_grad(w)),
        lambda f: f.hessp(w, w),
        lambda f: f.hessian(w),
    ):
        np.testing.assert_allclose(call(spread), call(local), 1e-11, 1e-15)
    fit = spread.minimize()
    assert fit.converged
    np.testing.assert_allclose(fit.coef, local.minimize().coef, 1e-6)


def test_an_offset_is_split_with_the_rows(client):
    X, y = problem(loss := fl.PoissonLogLink())
    offset = np.sin(np.arange(120))
    spread = adapter.LinearObjective(da.from_array(X, (50, 5)), y, loss, offset=offset)
    local = fl.LinearObjective(X, y, loss, offset=offset)
    np.testing.assert_allclose(spread.minimize().coef, local.minimize().coef, 1e-6)


def test_blocks_stay_on_their_workers(client):
    def received():
        return sum(
            client.run(
                lambda dask_worker: sum(x["total"] for x in dask_worker.transfer_incoming_log)
            ).values()
        )

    X = da.random.default_rng(0).normal(size=(400_000, 20), chunks=(100_000, 20))
    objective = adapter.LinearObjective(X, X[:, 0] + X[:, 1] ** 3 > 0, "logistic", fl.L2(0.01))
    before = received()
    assert objective.minimize().converged
    assert received() - before < 1e6  # a block has 16 MB


def test_a_path_over_a_data_frame(client):
    table = forecasts(300).dropna(subset="y")
    frame = dd.from_pandas(table, npartitions=2)
    path = adapter.LinearObjective(frame[["q0.1", "w"]], frame.y, "mse").path([1, 0.1], cv=2)
    expected = fl.LinearObjective(table[["q0.1", "w"]], table.y, "mse", fl.L2(0.1)).minimize()
    np.testing.assert_allclose(path.fits[1].coef, expected.coef, 1e-9)
    with pytest.raises(ValueError, match=r"in partition 1, X\[0, 1\] is NaN"):
        adapter.LinearObjective(da.from_array(np.array([[1, 1], [1, np.nan]]), 1), [1, 2], "mse")
