"""Evaluation beside polars, DuckDB, scikit-learn, SciPy and NumPy. Peers do the same job: each
group's mean, standard deviation and count, unsorted."""

import duckdb
import numpy as np
import polars as pl
import pytest
import sklearn.metrics
import torch
from scipy import special

import fusedloss as fl
from fusedloss.cli.eager_formulas import several_quantiles
from pointwise_cases import SIZES
from race import cell, race

LEVELS = [k / 10 for k in range(1, 10)]
# The groups, whether keys are strings, whether rows have weights, and whether there are 9 levels.
GROUPED = {
    "1,000 integer groups": (1000, False, False, False),
    "10 integer groups": (10, False, False, False),
    "1e6 integer groups": (1_000_000, False, False, False),
    "1,000 string groups": (1000, True, False, False),
    "1,000 integer groups, weighted": (1000, False, True, False),
    "1,000 integer groups, 9 quantiles": (1000, False, False, True),
}


def grouped_expressions(is_weighted, has_levels):
    """The losses and their aggregates, in SQL that polars and DuckDB both take."""
    losses = {"l0": "(z0 - y) * (z0 - y)"}
    if has_levels:
        pinball = "abs(y - z{0}) / 2 + ({1:e}) * (y - z{0})"
        losses = {f"l{k}": pinball.format(k, level - 0.5) for k, level in enumerate(LEVELS)}
    aggregates = [f"avg({x}) AS mean_{x}, stddev({x}) AS spread_{x}" for x in losses]
    if is_weighted:
        powers = {"a": "", "b": " * l0", "c": " * l0 * l0"}
        aggregates = [f"sum(w * w{power}) AS {name}" for name, power in powers.items()]
        aggregates.append("sum(w * l0) / sum(w) AS mean_l0")
    rows = ", ".join(["g", *["w"] * is_weighted, *(f"{sql} AS {x}" for x, sql in losses.items())])
    selected = ", ".join(["g", "count(*) AS n", *aggregates])
    return f"SELECT {selected} FROM (SELECT {rows} FROM t) AS r GROUP BY g"


@pytest.mark.parametrize("size", ["1e3", "1e7"])
@pytest.mark.parametrize("row", GROUPED)
def test_grouped(benchmark, row, size):
    groups, has_strings, is_weighted, has_levels = GROUPED[row]
    rng, n = np.random.default_rng(0), SIZES[size]
    key = pl.Series(rng.integers(groups, size=n))
    columns = {
        name: rng.random(n)
        for name in ["y", "w", *(f"z{k}" for k in range(9 if has_levels else 1))]
    }
    table = pl.DataFrame(columns).with_columns(g="region " + key.cast(str) if has_strings else key)
    database = duckdb.connect()
    database.from_arrow(table.to_arrow()).create("t")
    query = grouped_expressions(is_weighted, has_levels)
    plan = pl.SQLContext(t=table).execute(query)
    y, key, weight = table["y"], table["g"], table["w"] if is_weighted else None
    z, loss = (table.select("^z.$"), fl.Quantile(LEVELS)) if has_levels else (table["z0"], "mse")

    def ours():
        report = fl.evaluate(y, z, loss, weight, key)
        return (report.mean, report.stderr)[0][0, 0].sum()

    peers = {
        f"polars/{engine}": lambda engine=engine: plan.collect(engine=engine)["mean_l0"].sum()
        for engine in ("in-memory", "streaming")
    }
    peers["DuckDB"] = lambda: database.execute(query).fetchnumpy()["mean_l0"].sum()
    race(
        benchmark,
        cell("evaluation", row, size, target=2 if has_strings else 4),
        ours,
        peers,
        tolerance=1e-9,
    )


@pytest.mark.parametrize("size", ["1e3", "1e6"])
def test_adding_reports(benchmark, size):
    """Most groups are in both. polars adds sums and sums of squares, which can cancel."""
    rng, n = np.random.default_rng(0), SIZES.get(size, 1_000_003)
    keys = rng.integers(n, size=(2, 3 * n))
    a, b = (fl.evaluate(*rng.random((2, 3 * n)), "mse", by=key) for key in keys)
    frames = [
        pl.DataFrame(
            {
                "g": x.groups,
                "n": x.count.ravel(),
                "sum": x.total.ravel(),
                "squares": x.total.ravel(),
            }
        )
        for x in (a, b)
    ]
    peers = {"polars": lambda: pl.concat(frames).group_by("g").sum()["sum"].sum()}
    place = cell("evaluation", "adding reports of that many groups", size)
    race(benchmark, place, lambda: (a + b).total.sum(), peers, tolerance=1e-9)


@pytest.mark.parametrize("size", ["1e3", "1e5", "1e6"])
def test_many_models(benchmark, size):
    rng, n = np.random.default_rng(0), SIZES.get(size, 1_000_003)
    y, models = rng.random(n), {k: rng.random(n) for k in range(100)}
    metrics = [
        sklearn.metrics.mean_squared_error,
        sklearn.metrics.mean_absolute_error,
        sklearn.metrics.mean_pinball_loss,
    ]
    race(
        benchmark,
        cell("evaluation", "100 models, 3 losses", size, has_fast_peer=False),
        lambda: fl.evaluate(y, models, ["mse", "mae", "quantile"]).mean[..., 0],
        {"scikit-learn": lambda: [[metric(y, z) for metric in metrics] for z in models.values()]},
        tolerance=1e-9,
    )


@pytest.mark.parametrize("size", ["1e3", "1e6"])
def test_compare(benchmark, size):
    rng, n = np.random.default_rng(0), SIZES.get(size, 1_000_003)
    y, table = rng.random(n), rng.random((10, n))
    models = dict(enumerate(table))

    def with_numpy():
        losses = table - y
        losses *= losses
        losses -= losses[losses.mean(axis=1).argmin()].copy()
        difference = losses.mean(axis=1)
        losses -= difference[:, None]
        stderr = np.sqrt(np.einsum("ij,ij->i", losses, losses) / (n - 1) / n)
        return difference + special.stdtrit(n - 1, 1 - 0.025 / 45) * stderr

    race(
        benchmark,
        cell("evaluation", "compare, 10 models", size),
        lambda: fl.compare(y, models, "mse").high,
        {"NumPy": with_numpy},
        tolerance=1e-6,
    )


def squared_parts(y, z):
    main = z.mean(axis=0)
    scatter = (z - main).ravel()
    return np.mean((main - y) ** 2), scatter @ scatter / z.size


def zero_one_parts(y, z):
    votes = np.array([(z == label).sum(axis=0, dtype=np.int16) for label in range(z.max() + 1)])
    return np.mean(votes.argmax(axis=0) != y), 1 - votes.max(axis=0).mean() / len(z)


def logistic_parts(y, z):
    main = z.mean(axis=0)
    at_main = np.log(1 + np.exp(main))
    terms = np.exp(z)
    terms += 1
    return np.mean(at_main - y * main), np.log(terms, out=terms).mean() - at_main.mean()


@pytest.mark.parametrize("size", ["1e3", "1e7"])
@pytest.mark.parametrize(
    ("loss", "parts"),
    [("mse", squared_parts), ("zero_one", zero_one_parts), ("logistic", logistic_parts)],
)
def test_bias_variance(benchmark, loss, parts, size):
    rng, shape = np.random.default_rng(0), (47, SIZES[size] // 47)
    y = rng.integers(2, size=shape[1])
    z = rng.integers(5, size=shape) if loss == "zero_one" else rng.normal(size=shape)
    race(
        benchmark,
        cell("evaluation", f"bias_variance, {loss}", size),
        lambda: fl.bias_variance(y, z, loss)[1:3],
        {"NumPy": lambda: parts(y, z)},
        tolerance=1e-9,
    )


def pinball(y, z, levels):
    r = z - y[:, None]
    slope = ((r > 0) * 1.0 - levels) / (z.shape[0] * z.shape[1])
    return (slope * r).sum(), slope


@pytest.mark.parametrize("size", ["1e3", "1e7"])
def test_several_quantiles(benchmark, size):
    rng, n, levels = np.random.default_rng(0), SIZES[size] // 9, np.array(LEVELS)
    y, z, loss = rng.random(n), rng.random((n, 9)), fl.Quantile(LEVELS)
    tensors = list(map(torch.from_numpy, (y, z, levels)))
    compiled = torch.compile(pinball, dynamic=False)

    peers = {
        "NumPy": lambda: several_quantiles(np, y, z, 1 / n, LEVELS),
        "torch.compile": lambda: compiled(*tensors),
    }
    race(
        benchmark,
        cell("evaluation", "Quantile at 9 levels, with its gradient", size),
        lambda: loss.value_and_grad(y, z),
        peers,
    )
