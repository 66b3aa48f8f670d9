"""Labels and keys in any container, through every call that takes them, against plain counting."""

import datetime
import decimal
import pickle
import tracemalloc
import uuid
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute
import pytest

import fusedloss as fl
from accuracy import raises
from fusedloss import criteria, metrics
from fusedloss.adapters.sklearn import LinearClassifier, LinearRegressor

ZONE = zoneinfo.ZoneInfo("America/New_York")
HOURS = pd.date_range("2024-11-03 05:00", periods=3, freq="h", tz="UTC").tz_convert(ZONE)
FOLDED = [datetime.datetime.fromtimestamp(x.timestamp(), ZONE) for x in HOURS]
TICKS = np.array([1, 2, 3]) + 1_700_000_000 * 10**9
DAYS = [datetime.date(2024, 1, day) for day in (1, 2, 3)]
BIG = [2**53, 2**53 + 1, 2**53 + 2]
UUIDS = [uuid.UUID(int=k) for k in (1, 2, 3)]
BANDS = ["<25", "25-60", "60+"]
ARROW_BANDS = pa.DictionaryArray.from_arrays([0, 1, 2], BANDS, ordered=True)

# Three distinct keys in their right order. Within a kind they are the same keys.
KINDS = {
    "repeated hour": {
        "datetimes": FOLDED,
        "Timestamps": list(HOURS),
        "pandas": pd.Series(HOURS),
        "pandas in UTC": pd.Series(HOURS.tz_convert("UTC")),
        "categorical": pd.Series(HOURS).astype("category"),
        "ArrowDtype": pd.Series(HOURS).astype(pd.ArrowDtype(pa.timestamp("us", ZONE.key))),
        "polars": pl.from_pandas(pd.Series(HOURS)),
        "arrow": pa.array(HOURS),
        "arrow dictionary": pa.array(HOURS).dictionary_encode(),
    },
    "zoned nanoseconds": {
        "pandas": pd.Series(pd.to_datetime(TICKS, utc=True)),
        "polars": pl.Series(TICKS).cast(pl.Datetime("ns", "UTC")),
        "arrow": pa.array(TICKS, pa.timestamp("ns", "Europe/Paris")),
    },
    "nanoseconds": {
        "numpy": TICKS.astype("M8[ns]"),
        "Timestamps": list(pd.to_datetime(TICKS)),
        "polars": pl.Series(TICKS).cast(pl.Datetime("ns")),
        "arrow": pa.array(TICKS, pa.timestamp("ns")),
    },
    "times of day": {
        "polars": pl.Series([1, 2, 3]).cast(pl.Time),
        "arrow": pa.array([1, 2, 3], pa.time64("ns")),
    },
    "days": {
        "dates": DAYS,
        "numpy": np.array(DAYS, "M8[D]"),
        "pandas": pd.Series(pd.to_datetime(DAYS)),
        "polars": pl.Series(DAYS),
        "arrow": pa.array(DAYS),
    },
    "large integers": {
        "list": BIG,
        "list with a float": [float(BIG[0]), *BIG[1:]],
        "unsigned": np.array(BIG, np.uint64),
        "nullable": pd.Series(BIG, dtype="Int64"),
        "decimals": list(map(decimal.Decimal, BIG)),
        "polars": pl.Series(BIG, dtype=pl.Int128),
        "arrow": pa.array(BIG),
    },
    "durations": {
        "timedeltas": [datetime.timedelta(days) for days in (1, 2, 3)],
        "pandas": pd.Series(pd.to_timedelta([1, 2, 3], "D")),
        "polars": pl.Series([datetime.timedelta(days) for days in (1, 2, 3)]),
    },
    "identifiers": {"list": UUIDS, "arrow": pa.array([x.bytes for x in UUIDS], pa.uuid())},
    "either sign past int64": {"list": [-1, 2**63, 2**63 + 1]},
    "text with NUL": {
        "list": ["a", "a\0", "a\0b"],
        "pandas": pd.Series(["a", "a\0", "a\0b"], dtype="string[python]"),
        "polars": pl.Series(["a", "a\0", "a\0b"]),
    },
    "fractions": {"list": [0.5, 1.0, 1.5], "float32": np.float32([0.5, 1, 1.5])},
    "ordered categories": {
        "pandas": pd.Series(pd.Categorical(BANDS, ["0", *BANDS], ordered=True)),
        "polars": pl.Series(BANDS, dtype=pl.Enum(BANDS)),
        "arrow": ARROW_BANDS,
        "ArrowDtype": pd.Series(pd.arrays.ArrowExtensionArray(ARROW_BANDS)),
    },
}
CASES = [(kind, form) for kind, forms in KINDS.items() for form in forms]
each_key = pytest.mark.parametrize(("kind", "form"), CASES)
ROWS = [2, 0, 1, 2, 1, 2]
ERRORS = np.array(ROWS) + 1.0


def take(column, rows):
    """A row of None gives a missing key."""
    if isinstance(column, pd.Series):
        places = [-1 if row is None else row for row in rows]
        return pd.Series(column.array.take(places, allow_fill=True))
    if isinstance(column, pl.Series):
        return column.gather(pl.Series(rows, dtype=pl.UInt32))
    if isinstance(column, pa.Array):
        whole = column.take(pa.array(rows, pa.int32()))
        return pa.chunked_array([whole[:2], whole[2:]])
    if isinstance(column, list):
        return [None if row is None else column[row] for row in rows]
    values = column[[row or 0 for row in rows]]
    return np.ma.array(values, mask=[row is None for row in rows]) if None in rows else values


def table_of(column):
    if isinstance(column, pd.Series | pl.Series):
        return column.to_frame("x")
    if isinstance(column, pa.ChunkedArray):
        return pa.table({"x": column})
    return [[item] for item in column] if isinstance(column, list) else column[:, None]


def report_of(column, rows):
    errors = [9.0 if row is None else row + 1.0 for row in rows]
    return fl.evaluate(np.zeros(len(rows)), errors, "mae", by={"key": take(column, rows)})


@each_key
def test_groups(kind, form):
    column = KINDS[kind][form]
    report = report_of(column, [*ROWS, None])
    assert report.mean.ravel().tolist() == [1, 2, 3, 9]
    assert report.count.ravel().tolist() == [1, 2, 3, 1]
    assert report.groups[-1] is None
    assert report.to_pandas()["key"].nunique() == 3
    both = fl.evaluate(0 * ERRORS, ERRORS, "mae", by={"a": ["x"] * 6, "b": take(column, ROWS)})
    assert both.mean.ravel().tolist() == [1, 2, 3]


@each_key
def test_reports_add_up_across_containers(kind, form):
    for other in KINDS[kind].values():
        parts = [report_of(KINDS[kind][form], [1]), report_of(other, [0])]
        parts += [report_of(other, [2, None, 1]), report_of(KINDS[kind][form], [2, 2])]
        whole = sum(pickle.loads(pickle.dumps(part)) for part in parts)
        assert whole.mean.ravel().tolist() == [1, 2, 3, 9]
        assert whole.count.ravel().tolist() == [1, 2, 3, 1]


@each_key
def test_criteria(kind, form):
    keys, plain = take(KINDS[kind][form], ROWS), np.array(ROWS)
    assert criteria.gini(keys) == criteria.gini(plain) == pytest.approx(22 / 36)
    assert criteria.information_gain(plain, keys) == pytest.approx(criteria.entropy(plain))
    assert criteria.tree_cost(ERRORS, keys, "squared_error", 1) == 3
    assert criteria.leaf_constants("mae", ERRORS, 0 * ERRORS, keys).constants.tolist() == [1, 2, 3]
    assert criteria.best_split(plain[:, None], keys) == criteria.best_split(plain[:, None], plain)
    assert criteria.gaussian_nb(ERRORS[:, None], keys).means.ravel().tolist() == [1, 2, 3]


@each_key
def test_a_key_is_known_in_any_other_container(kind, form):
    keys, plain = take(KINDS[kind][form], ROWS), np.array(ROWS)
    model = criteria.categorical_nb(table_of(keys), keys)
    expected = criteria.categorical_nb(plain[:, None], plain)
    for other in KINDS[kind].values():
        same, shifted = take(other, ROWS), take(other, [2, 1, 0, 2, 1, 2])
        np.testing.assert_array_equal(
            model.joint_log_likelihood(table_of(same)),
            expected.joint_log_likelihood(plain[:, None]),
        )
        assert model.cost(table_of(same), same) == expected.cost(plain[:, None], plain)
        assert criteria.knn_risk(keys, table_of(shifted)).tolist() == [2 / 6]


@each_key
def test_a_missing_label_is_refused(kind, form):
    whole, holed = (take(KINDS[kind][form], rows) for rows in ([0, 1, 2], [0, None, 2]))
    for call in (
        lambda: criteria.entropy(holed),
        lambda: criteria.gain_ratio(whole, holed),
        lambda: criteria.categorical_nb(table_of(holed), whole),
        lambda: criteria.knn_risk(holed, table_of(whole)),
        lambda: criteria.leaf_constants("mse", [1, 2, 3], [0, 0, 0], holed),
    ):
        with raises("[1] is missing"):
            call()


@pytest.mark.parametrize("form", ["list", "list with a float", "nullable", "arrow"])
def test_large_labels_in_metrics(form):
    labels = take(KINDS["large integers"][form], ROWS)
    assert metrics.zero_one_loss(labels, take(BIG, [2, 1, 0, 2, 1, 2])) == 2 / 6
    assert metrics.log_loss(labels, 0.1 + 0.7 * np.eye(3)[ROWS]) == pytest.approx(-np.log(0.8))


def test_metrics_sort_ordered_categories_as_scikit_learn_does():
    labels, columns = take(KINDS["ordered categories"]["pandas"], ROWS), [2, 0, 1]
    chances = 0.1 + 0.7 * np.eye(3)[np.take(columns, ROWS)]
    assert metrics.log_loss(labels, chances) == pytest.approx(-np.log(0.8))


def test_chunks_with_some_categories_each_keep_their_order():
    parts = [pd.Categorical(x, x, ordered=True) for x in (["mid", "high"], ["low", "mid"])]
    whole = sum(fl.evaluate([0, 0], [1, 1], "mae", by=part) for part in parts)
    assert whole.groups == ["low", "mid", "high"]
    column = pa.chunked_array(map(pa.array, parts))
    assert fl.evaluate([0] * 4, [1] * 4, "mae", by=column).groups == whole.groups


def test_times_with_and_without_a_zone_are_not_mixed():
    with raises("need a zone or none", TypeError):
        report_of(HOURS.to_series(), [0]) + report_of(DAYS, [0])


@pytest.mark.parametrize("dtype", ["?", "u1", "i1"])
def test_many_labels_at_the_ends_of_their_type(dtype):
    ends = np.array(
        [False, True] if dtype == "?" else [np.iinfo(dtype).min, np.iinfo(dtype).max], dtype
    )
    y = ends[np.arange(70_000) // 3 % 2]
    assert criteria.knn_risk(y, y[:, None]).tolist() == [0]
    assert fl.bias_variance(y, [y], "zero_one").loss == 0


def test_scores_are_not_taken_for_labels():
    with raises("predictions[0, 0] is 0.3, but must be a class label"):
        fl.bias_variance([0, 1], [[0.3, 0.8]], "zero_one")


RATINGS = pd.Series(pd.Categorical([1, None, 3]))
HOLED_NUMBERS = {
    "pandas": RATINGS,
    "frame": RATINGS.to_frame(),
    "arrow": pa.array(RATINGS),
    "chunked": pa.chunked_array([pa.array(RATINGS)]),
    "table": pa.table({"x": RATINGS}),
    "null in the dictionary": pa.chunked_array(
        [pa.DictionaryArray.from_arrays([0, 1, 2], [1, None, 3])]
    ),
    "ArrowDtype": pd.Series(pd.arrays.ArrowExtensionArray(pa.array(RATINGS))),
    "ArrowDtype frame": pd.DataFrame({"x": pd.arrays.ArrowExtensionArray(pa.array(RATINGS))}),
}


@pytest.mark.parametrize("column", HOLED_NUMBERS.values(), ids=HOLED_NUMBERS)
def test_a_null_is_missing_in_every_encoding(column):
    report = fl.evaluate(column, [0, 0, 0], "mae", missing="omit")
    assert (report.mean.item(), report.omitted.item()) == (2, 1)
    assert fl.evaluate([1, 2, 3], [0, 0, 0], "mae", by=column).groups == [1, 3, None]
    X = np.eye(3)
    for call in (
        lambda: fl.Huber()(column, [0, 0, 0]),
        lambda: fl.Huber()([0, 0, 0], [0, 0, 0], sample_weight=column),
        lambda: fl.Huber().best_constant(column),
        lambda: fl.LinearObjective(X, column, "mse"),
        lambda: metrics.mean_squared_error(column, [0, 0, 0]),
        lambda: metrics.zero_one_loss(column, [1, 1, 1]),
        lambda: criteria.gini(column),
    ):
        with pytest.raises(ValueError, match=r"\[1(, 0)?\] is (NaN|None|missing)"):
            call()


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table])
def test_a_null_in_a_frame_of_several_categoricals(convert):
    frame = convert(pd.DataFrame({"a": RATINGS.fillna(1), "b": RATINGS}))
    with raises("y_true[1, 1] is NaN"):
        fl.SquaredError()(frame, np.zeros((3, 2)))
    with raises("neighbor_labels[1, 1] is missing"):
        criteria.knn_risk([1, 1, 3], frame)


ZONES = pd.DataFrame({"age": [1.0, 2, 4, 3], "zone": pd.Categorical([10, 20, 75, 10])})
WITH_CATEGORIES = [
    ZONES,
    pa.table(ZONES),
    pa.table(ZONES).to_pandas(types_mapper=pd.ArrowDtype),
    pl.DataFrame({"age": ZONES.age, "zone": pl.Series(list("abca"), dtype=pl.Categorical)}),
]


@pytest.mark.parametrize("X", WITH_CATEGORIES, ids=["pandas", "arrow", "ArrowDtype", "polars"])
def test_categories_are_not_taken_for_amounts(X):
    y, numbers = [0, 1, 0, 1], ZONES.astype(float)
    for call in (
        lambda: fl.LinearObjective(X, y, "mse"),
        lambda: fl.reference.LinearObjective(X, y, fl.SquaredError()),
        lambda: LinearClassifier().fit(X, y),
        lambda: LinearRegressor().fit(numbers, y).predict(X),
        lambda: criteria.best_split(X, y),
        lambda: criteria.gaussian_nb(X, y),
        lambda: criteria.gaussian_nb(numbers, y).joint_log_likelihood(X),
    ):
        with pytest.raises(TypeError, match=r"X\['zone'\] is categorical.*get_dummies"):
            call()
    assert len(criteria.categorical_nb(X, y).categories[1]) == 3


@each_key
def test_rounds_in_a_list_of_columns(kind, form):
    for other in KINDS[kind].values():
        rounds = [take(KINDS[kind][form], rows) for rows in ([0, 1, 2], [0, 1, 1], [0, 1, 2])]
        assert fl.bias_variance(take(other, [0, 1, 2]), rounds, "zero_one")[:2] == (1 / 9, 0)


def test_zoned_and_naive_times_are_not_compared():
    zoned, naive = pd.Series(HOURS), pd.Series(HOURS.tz_localize(None)).to_frame()
    with pytest.raises(TypeError, match="all need a zone or none"):
        criteria.knn_risk(zoned, naive)
    with pytest.raises(TypeError, match="all need a zone or none"):
        criteria.categorical_nb(zoned.to_frame(), [0, 1, 1]).joint_log_likelihood(naive)


def test_each_level_of_an_index_is_a_key():
    bands = pd.Categorical(["60+", "<25", "60+", "<25"], BANDS, ordered=True)
    index = pd.MultiIndex.from_arrays([bands, [1, None, 1, None]])
    assert fl.evaluate([0] * 4, [0] * 4, "mae", by=index).groups == [("<25", None), ("60+", 1)]
    assert criteria.entropy(index) == 1


@pytest.mark.parametrize("keys", [[("L", 1), ("R", 1), ("R", 2)], [(0, 0), (1, 0), (1, 1)]])
def test_a_tuple_is_one_label(keys):
    assert fl.evaluate([0] * 6, ERRORS, "mae", by={"k": take(keys, ROWS)}).groups == keys
    assert criteria.gini(take(keys, ROWS)) == pytest.approx(22 / 36)
    assert criteria.tree_cost(ERRORS, take(keys, ROWS), "squared_error", 1) == 3


@pytest.mark.parametrize("other", [b"a", 1, UUIDS[0], DAYS[0], datetime.timedelta(1)])
def test_labels_of_another_kind_are_refused(other):
    with pytest.raises(TypeError, match="y has labels such as 'a'"):
        criteria.knn_risk(["a"], [[other]])


def test_run_end_encoding():
    column = pyarrow.compute.run_end_encode(pa.array([*BIG, None]))
    assert fl.evaluate([0] * 4, [0] * 4, "mae", by=column).groups == [*BIG, None]


def test_a_frame_of_the_report_keeps_the_order_of_categories():
    frame = report_of(KINDS["ordered categories"]["polars"], [2, None, 0, 1]).to_pandas()
    assert frame[::-1].sort_values("key")["mean"].tolist() == [1, 2, 3, 9]


def peak_megabytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def refuse_text_among_numbers():
    with pytest.raises(TypeError, match="y_true"):
        fl.Huber()([LONG[0], *range(1999)], [0] * 2000)


LONG = ["x" * 20_000, *map(str, range(1999))]
WIDE, SOME = np.arange(100 * 50).reshape(100, 50) % 2 * 4000, np.arange(100) % 2 * 4000
UNUSED = pd.Categorical.from_codes(np.arange(100) % 2, np.arange(300_000))
FEW_KEYS = {
    "long group": lambda: fl.evaluate(np.ones(2000), np.ones(2000), "mse", by=LONG),
    "long label": lambda: metrics.zero_one_loss(LONG, LONG),
    "long class": lambda: criteria.gaussian_nb(np.arange(2000.0)[:, None], LONG),
    "long category": lambda: criteria.categorical_nb([[x] for x in LONG], np.arange(2000) % 2),
    "long neighbour": lambda: criteria.knn_risk(LONG, [[x] for x in LONG]),
    "long leaf": lambda: criteria.leaf_constants("mse", np.ones(2000), np.ones(2000), LONG),
    "long number": refuse_text_among_numbers,
    "long round": lambda: fl.bias_variance(LONG, [pl.Series(LONG)] * 2, "zero_one"),
    "unused order": lambda: pickle.dumps(fl.evaluate(SOME, SOME, "mse", by=UNUSED.as_ordered())),
    "far categories": lambda: criteria.categorical_nb(WIDE, SOME).joint_log_likelihood(WIDE),
    "far classes": lambda: criteria.gaussian_nb(np.random.default_rng(0).random((100, 2000)), SOME),
    "unused categories": lambda: criteria.categorical_nb(WIDE, UNUSED),
    "unused groups": lambda: fl.evaluate(SOME, SOME, "mse", by=[UNUSED, pa.array(UNUSED)]),
}


@pytest.mark.parametrize("call", FEW_KEYS.values(), ids=FEW_KEYS)
def test_memory_follows_the_keys_that_occur(call):
    """Each of these would take 100 MB or more if it followed their range or their width."""
    assert peak_megabytes(call) < 10


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("weight", [None, np.ones(3000)])
def test_a_stray_class_is_refused(dtype, weight):
    y, loss = (np.arange(3000) % 3).astype(dtype), fl.SoftmaxCrossEntropy()
    y[7] = 2999
    for lib in (fl, fl.reference):
        with raises("y holds the class 2999, but only 4 classes occur"):
            lib.LinearObjective(np.ones((3000, 1)), y, loss, None, weight)
        with raises("y_true holds the class 2999"):
            lib.SoftmaxCrossEntropy().best_constant(y, sample_weight=weight)
    assert fl.LinearObjective(np.ones((3000, 1)), y, loss, n_classes=3000).n_params == 6000


def test_a_vocabulary_is_not_stray():
    tokens = np.random.default_rng(0).zipf(1.1, 200_000) % 50_257
    weight = np.arange(200_000) % 3
    scores = fl.SoftmaxCrossEntropy().best_constant(tokens, sample_weight=weight)
    shares = np.bincount(tokens, weight)[: len(scores)] / weight.sum()
    np.testing.assert_allclose(np.exp(scores) / np.exp(scores).sum(), shares, 1e-12)
