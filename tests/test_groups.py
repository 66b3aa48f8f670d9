"""Group keys of every type give sorted groups with the right rows."""

import collections
import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fusedloss as fl

WORDS = [
    "b",
    "",
    None,
    "é",
    "b",
    "a long label, over 16 bytes: 2",
    "a long label, over 16 bytes: 1",
]
NUMBERS = [2**60 + 1, None, -3, 0, 2**60, -3]
SMALL = [3, -1, 3, 100, 0]
DAYS = [datetime.date(2024, 3, 1), None, datetime.date(1960, 1, 1), datetime.date(2024, 3, 1)]
TIMES = [
    pd.Timestamp("2024-01-02", tz="Asia/Tokyo"),
    None,
    pd.Timestamp("2024-01-01", tz="Asia/Tokyo"),
]
COLUMNS = {
    **{
        dtype: (SMALL, lambda x, dtype=dtype: np.array(x, dtype))
        for dtype in ["i1", ">i2", "i4", "i8", "f4"]
    },
    "uint64": ([2**64 - 1, 0, 2**64 - 2], lambda x: np.array(x, "u8")),
    "int32 extremes": ([2**31 - 1, 2**31 - 2], lambda x: np.array(x, "i4")),
    "bool": ([True, False, True], np.array),
    "floats": ([0.0, None, -0.0, 2.5, -np.inf], lambda x: np.array(x, float)),
    "strided": (SMALL, lambda x: np.repeat(x, 2)[::2]),
    "masked": (NUMBERS, lambda x: np.ma.masked_equal([7 if v is None else v for v in x], 7)),
    "unicode": (["ab", "a", "é", "ab"], np.array),
    "bytes": ([b"ab", b"a", b"ab"], np.array),
    "list with NaN": (WORDS, lambda x: [np.nan if v is None else v for v in x]),
    "distinct objects": (WORDS, lambda x: np.array([v and v.encode().decode() for v in x], object)),
    "dates": (DAYS, lambda x: np.array(x, "M8[D]")),
    "close dates": (DAYS[::3], lambda x: np.array(x, "M8[D]")),
    **{
        f"pandas {dtype}": (WORDS, lambda x, dtype=dtype: pd.Series(x, dtype=dtype))
        for dtype in ["object", "string[python]", "string[pyarrow]"]
    },
    "pandas category": (
        WORDS,
        lambda x: pd.Categorical(x, ["unused", *sorted(set(x) - {None}, reverse=True)]),
    ),
    "pandas Int64": (NUMBERS, lambda x: pd.Series(x, dtype="Int64")),
    "pandas index": (WORDS, pd.Index),
    "pandas zoned": (TIMES, pd.Series),
    "polars String": (WORDS, pl.Series),
    "polars slice": (WORDS, lambda x: pl.Series(["x", None, "y", *x])[3:]),
    "polars Categorical": (WORDS, lambda x: pl.Series(x, dtype=pl.Categorical)),
    "polars Int64": (NUMBERS, pl.Series),
    "polars Boolean": ([None, True, False], pl.Series),
    "polars Date": (DAYS, pl.Series),
    "polars nulls": ([None, None], pl.Series),
    "arrow chunks": (
        WORDS,
        lambda x: pa.chunked_array([x[:4], [], ["x", *x[4:]]], pa.string()).take(
            [*range(4), *range(5, len(x) + 1)]
        ),
    ),
    "arrow slice": (WORDS, lambda x: pa.array(["x", None, "y", *x])[3:]),
    "arrow dictionary": (WORDS, lambda x: pa.array(x).dictionary_encode()),
    "arrow integers": (NUMBERS, pa.array),
    "arrow decimals": ([Decimal("1.5"), None, Decimal("-2.0")], pa.array),
    "arrow nulls": ([None, None], pa.array),
}


def assert_groups(by, labels):
    """Each row's loss is its number, so a total shows which rows a group has."""
    totals = collections.Counter()
    for row, label in enumerate(labels):
        totals[label] += row + 1

    def order(label):
        return [(part is None, part) for part in (label if isinstance(label, tuple) else [label])]

    report = fl.evaluate(np.zeros(len(labels)), np.arange(len(labels)) + 1, "mae", by=by)
    assert report.groups == sorted(totals, key=order)
    assert report.total.ravel().tolist() == [totals[label] for label in sorted(totals, key=order)]
    return report


@pytest.mark.parametrize("repeats", [1, 5000])
@pytest.mark.parametrize("kind", COLUMNS)
def test_every_kind_of_column(kind, repeats):
    labels, build = COLUMNS[kind]
    labels = labels * repeats
    report = assert_groups(build(labels), labels)
    assert len(report.to_pandas()) == len(str(report).splitlines()) - 1 == len(report.groups)


@pytest.mark.parametrize("outlier", [-40, 10**4, 2**40])
@pytest.mark.parametrize("dtype", ["i8", ">i8"])
def test_a_key_that_the_sample_misses(outlier, dtype):
    key = (np.arange(100_000) % 10).astype(dtype)
    key[77_777] = outlier
    assert_groups(key, key.tolist())
    assert_groups([key % 2, key], list(zip((key % 2).tolist(), key.tolist(), strict=True)))


@pytest.mark.parametrize(
    "convert", [np.asarray, lambda x: pl.Series(x).cast(str)], ids=["integers", "strings"]
)
def test_many_groups(set_threads, convert):
    set_threads(3)
    key = convert(np.random.default_rng(0).integers(50_000, size=150_000) * 10**13)
    assert_groups(key, list(key))


def test_keys_whose_combinations_would_not_fit():
    keys = np.random.default_rng(0).integers(3000, size=(7, 4000))
    assert_groups(list(keys), list(map(tuple, keys.T.tolist())))


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_named_keys(container):
    report = assert_groups(
        container({"model": ["b", "a", None], "day": [2, 1, 1]}), [("b", 2), ("a", 1), (None, 1)]
    )
    assert list(report.to_pandas().columns[:4]) == ["model", "loss", "by_model", "day"]
