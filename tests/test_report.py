"""Reports merge, print, convert and pickle."""

import base64
import pickle
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fusedloss as fl
from plain_evaluation import FIELDS, assert_same

ROWS = st.lists(
    st.tuples(
        st.none() | st.integers(-50, 50),
        st.integers(-400, 400).map(lambda x: x / 7),
        st.sampled_from([0, 1e-3, 1, 2.5, 1e4]),
        st.sampled_from(["a", "b", "c", None]),
        st.sampled_from([-5, 1, 10**9, None]),
    ),
    max_size=30,
)


def report_of(rows):
    y, z, weight, *keys = (pd.Series([row[k] for row in rows]) for k in range(5))
    return fl.evaluate(y, {"z": z, "twice": 2 * z}, ["mse", "rmse", "huber"], weight, keys, "omit")


@settings(max_examples=150)
@given(ROWS, ROWS, ROWS)
def test_chunks_add_up_to_one_pass_in_any_order(first, second, third):
    whole = report_of(first + second + third)
    a, b, c = map(report_of, (first, second, third))
    for merged in sum([a, b, c]), a + (b + c), c + a + b:
        assert_same(merged, whole, 1e-9, noise=1e-11)
    assert_same(whole + report_of([]), whole, 1e-14, noise=1e-11)


def test_unequal_chunks_of_a_sorted_file():
    rng = np.random.default_rng(0)
    y, z = rng.random((2, 30_000))
    day = np.sort(rng.integers(50, size=len(y))).astype("M8[D]")
    chunks = np.split(np.arange(len(y)), [1, 1, 700, 29_000])
    merged = sum(fl.evaluate(y[k], z[k], "mse", by=day[k]) for k in chunks)
    assert_same(merged, fl.evaluate(y, z, "mse", by=day))


def test_an_empty_report():
    report = fl.evaluate([], [], "mse")
    assert (report.count.item(), report.total.item()) == (0, 0)
    assert np.isnan([report.mean, report.stderr]).all()
    grouped = fl.evaluate([], [], "mse", by=[])
    assert (grouped.mean.shape, len(grouped.to_pandas()), len(str(grouped).splitlines())) == (
        (1, 1, 0),
        0,
        1,
    )


@pytest.mark.parametrize(
    ("other", "what"),
    [
        (({"b": [1]}, "mse"), "models"),
        (({"a": [1]}, "mae"), "losses"),
        (({"a": [1]}, "mse", None, [1]), "keys"),
    ],
)
def test_only_like_reports_add(other, what):
    with pytest.raises(ValueError, match=f"{what} differ"):
        fl.evaluate([1], {"a": [1]}, "mse") + fl.evaluate([1], *other)


def example():
    return fl.evaluate(
        [1, 2, 4, np.nan],
        {"a": [2, 5, 4, 0]},
        ["mae", "rmse"],
        [1, 3, 1, 1],
        {"g": [7, 7, None, 7]},
        "omit",
    )


def test_the_frame_follows_the_arrays():
    report = example()
    frame = report.to_pandas()
    assert list(frame.columns) == ["model", "loss", "g", *FIELDS]
    assert frame.loss.tolist() == ["mae", "mae", "rmse", "rmse"]
    assert frame.g.isna().tolist() == [False, True, False, True]
    for field in FIELDS:
        np.testing.assert_array_equal(frame[field], getattr(report, field).ravel())


def test_a_long_report_prints_its_ends():
    lines = repr(fl.evaluate(np.zeros(1000), np.ones(1000), "mse", by=np.arange(1000))).splitlines()
    assert len(lines) == 63
    assert lines[-2].split() == ["model", "mse", "999", "1", "nan", "1"]


# example(), as the first release that had reports stored it.
STORED = """
eNqNkr9v00AUgGPHdoSgUgbEQIVg6BAYLCEWhCocVCFVGIJIFwRC1dl+qS1sX3o+F0Uqv4Y0VHoTfSz8B/wpDCyMDCwswMTA
0A3OdkljKQHecH7Se9937873wnjzudkoA5cHeQZBzLPMhh0W50xGPLUFDLmQhFa/Sg7o4kt6Sh20Eh5AnBFqjMaqXoCQ0SNV
aiYMCNvHvqMaLt3wMh7nEm4KwUXh6tMeoSGSDCg8iaf7nMs7wNKN7ZwJCGptgMZjGBU7oLZFeCbNk+HI3vS5ADvJYxkxIdiI
8NSmAJ+nmRS5X8yLZtlJ2EqDquWA3MaY1jSPJtSnjqu5+pjCZTQDORpCgeh3r9L+q6raRG2Xer3erV8qysV1JHn76qRuqwcq
Dc+G5wpjeH7Wt4K6d/nYEnbqjkbhWNMbGqlkQgxbPImkhIAW6qLaUKs0T9jWGvUo9Gj6PE/lHLNy71F4XXH6Ub82y1lPINoK
F4NqqMHMUKEzd6RK2O5W3x9OqV5S/8iHVIrynS3c4Z7iNx5+unb/9jenxpuSSxbP51x9UpIXKmKlW7+S1W7tcoxEvbj/EhlT
8Pvhx3fPL5l1kVWeB/6hGpRhTdHXH94+oK9WXXUigJ3oLzcztV0p44vzh14Xzs9n7w+dWVvu2b8BsABWRQ==
"""


def test_pickles():
    assert_same(pickle.loads(pickle.dumps(example())), example(), 0)
    stored = pickle.loads(zlib.decompress(base64.b64decode(STORED)))
    assert_same(stored + example(), example() + example(), 1e-15)
