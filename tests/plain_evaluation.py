"""What a report should hold, worked out with pandas and the reference losses."""

import numpy as np
import pandas as pd

FIELDS = ("mean", "stderr", "total", "weight", "count", "omitted")
LEVELS = [k / 10 for k in range(1, 10)]


def forecasts(rows=5003, seed=0):
    """Nine quantiles by region and horizon, with weights, missing targets and missing regions."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "region": rng.choice(np.array(["north", "south", "Zürich", None]), rows),
            "horizon": rng.choice([1, 2, 7, 28], rows),
            "w": rng.choice([0, 0.5, 1, 3], rows),
            "y": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(50, 10, rows)),
        }
    )
    return table.assign(**{f"q{level}": rng.normal(35 + 30 * level, 5, rows) for level in LEVELS})


def plain_cells(losses, weight, keys):
    """A row for each group, sorted. A loss is NaN where the target is missing."""

    def summarise(rows):
        used = rows[rows.l.notna() & (rows.w > 0)]
        l, w, n = used.l.to_numpy(np.longdouble), used.w.to_numpy(np.longdouble), len(used)  # noqa: E741
        mean = (w * l).sum() / w.sum() if n else np.nan
        stderr = np.sqrt(n / (n - 1) * ((w * (l - mean)) ** 2).sum()) / w.sum() if n > 1 else np.nan
        numbers = [mean, stderr, (w * l).sum(), w.sum(), n, rows.l.isna().sum()]
        return pd.Series(np.array(numbers, float), FIELDS)

    table = pd.DataFrame(
        {"l": np.asarray(losses), "w": 1.0 if weight is None else np.asarray(weight)}
    )
    keys = [np.asarray(key) for key in keys] or np.zeros(len(table))
    return table.groupby(keys, dropna=False).apply(summarise)


def assert_cells(report, model, loss, expected, rtol=1e-12):
    for field in FIELDS:
        np.testing.assert_allclose(
            getattr(report, field)[model, loss], expected[field], rtol, err_msg=field
        )


def assert_same(report, expected, rtol=1e-12, noise=0.0):
    """`noise` is the standard error that rounding alone may give to equal losses."""
    assert (report.models, report.losses, report.groups) == (
        expected.models,
        expected.losses,
        expected.groups,
    )
    for field in FIELDS:
        np.testing.assert_allclose(
            getattr(report, field),
            getattr(expected, field),
            rtol,
            noise * (field == "stderr"),
            err_msg=field,
        )
