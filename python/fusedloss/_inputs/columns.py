"""Reads the label columns of pandas, polars and Arrow that NumPy would read slowly or wrongly."""

import datetime
import importlib.util
from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array, scans
from fusedloss._inputs.frames import is_categorical, is_frame, library_of
from fusedloss._inputs.identity import listed, merged_order, objects


class Coded(NamedTuple):
    """A code for each row, or -1. Codes index `labels`, which may hold equal and missing ones.

    If there are `ranks`, they index those instead, which index labels that are distinct and sorted.
    `order` lists the categories of an ordered categorical.
    """

    codes: Array
    labels: Array
    ranks: Array | None = None
    order: Array | None = None

    def by_code(self) -> Array:
        """The label that each code stands for."""
        return self.labels if self.ranks is None else self.labels[self.ranks]

    def decoded(self) -> Array:
        """The label of each row, with None for a missing one."""
        labels = self.by_code()
        if self.codes.size and scans.ends_of(self.codes)[0] < 0:
            labels = objects([*listed(labels), None])
        return labels.take(self.codes)


def coded(values: Array, is_missing: Array | None = None) -> Coded:
    """By the bytes of the values, or the addresses of objects."""
    if is_missing is None and values.ndim == 1:
        codes, first_rows = scans.factorize_array(values)
        return Coded(codes, values[first_rows])
    if is_missing is None:
        flat = coded(values.reshape(-1))
        return flat._replace(codes=flat.codes.reshape(values.shape))
    present, codes = coded(values[~is_missing]), np.full(values.shape, -1, np.int32)
    codes[~is_missing] = present.codes
    return present._replace(codes=codes)


def read_coded(column: Any) -> Coded | None:
    """None for a column that NumPy reads faithfully and fast."""
    reader = _READERS.get(library_of(column))
    return reader(column) if reader and not is_frame(type(column)) else None  # type: ignore[arg-type]


def _read_strings(column: Any) -> Coded:
    codes, strings, ranks = scans.factorize_strings(column.__arrow_c_stream__())
    return Coded(codes, objects(strings), ranks)


def _read_zoned(instants: Array, sample: list[datetime.datetime]) -> Coded:
    """From times in UTC, and one of them in its zone if any is present."""
    found = coded(instants, np.isnat(instants))
    zone, whole = sample and sample[0].tzinfo, found.labels.astype("M8[us]")
    labels = [x.replace(tzinfo=datetime.timezone.utc).astimezone(zone) for x in whole.tolist()]
    for k in np.flatnonzero(whole != found.labels):
        if importlib.util.find_spec("pandas") is None:
            raise ImportError("only pandas has a type for a zoned time with nanoseconds")
        import pandas

        labels[k] = pandas.Timestamp(found.labels[k], tz="UTC").tz_convert(zone)
    return found._replace(labels=objects(labels))


def _read_times_of_day(since_midnight: Array) -> Coded:
    """Python's own times have no nanoseconds, so with any of those they stay durations."""
    found = coded(since_midnight, np.isnat(since_midnight))
    if ((whole := found.labels.astype("m8[us]")) != found.labels).any():
        return found
    midnight = datetime.datetime.min
    return found._replace(labels=objects([(midnight + x).time() for x in whole.tolist()]))


def _read_pandas(column: Any) -> Coded | None:
    dtype = getattr(column, "dtype", None)
    storage = str(getattr(dtype, "storage", ""))
    if dtype is None or isinstance(dtype, np.dtype) or storage == "python":
        return None
    array = getattr(column, "array", column)
    if storage.startswith("pyarrow"):
        return _read_arrow(array.__arrow_array__())
    if not is_categorical(dtype):
        codes, distinct = array.factorize()
        return Coded(codes, np.asarray(distinct))
    if len(array.categories) > len(array):
        array = array.remove_unused_categories()
    # A report needs the order of unused categories to be added to another, unless sorting gives it.
    is_implied = dtype.ordered and dtype.categories.is_monotonic_increasing
    order = np.asarray((array if is_implied else dtype).categories) if dtype.ordered else None
    return Coded(array.codes, np.asarray(array.categories), None, order)


def _read_polars(column: Any) -> Coded | None:
    dtype = getattr(column, "dtype", None)
    kind = type(dtype).__name__
    if kind == "String":
        return _read_strings(column)
    if getattr(dtype, "time_zone", None):
        return _read_zoned(column.to_numpy(), column.drop_nulls().head(1).to_list())
    if kind == "Time":
        import polars

        return _read_times_of_day(column.to_physical().cast(polars.Duration("ns")).to_numpy())
    if kind.endswith("Int128"):
        return Coded(np.arange(len(column)), objects(column.to_list()))
    is_exact = kind == "Boolean" or "Int" in kind  # which a null would turn into floats or objects
    if not is_categorical(dtype) and not (is_exact and column.null_count()):
        return None
    present, codes = column.drop_nulls(), np.full(len(column), -1, np.int32)
    own_codes, first_rows = scans.factorize_array(present.to_physical().to_numpy())
    codes[column.is_not_null().to_numpy() if column.null_count() else ...] = own_codes
    order = objects(column.dtype.categories.to_list()) if kind == "Enum" else None
    return Coded(codes, objects(present.gather(first_rows).to_list()), None, order)


def _read_arrow(column: Any) -> Coded | None:
    import pyarrow

    if not isinstance(column, pyarrow.Array | pyarrow.ChunkedArray):
        return None
    chunks = column if isinstance(column, pyarrow.ChunkedArray) else pyarrow.chunked_array([column])
    kind, types = chunks.type, pyarrow.types
    if str(kind) in ("string", "large_string", "string_view"):
        return _read_strings(chunks)
    if is_categorical(kind):
        return _read_arrow_dictionary(chunks)
    if isinstance(kind, pyarrow.BaseExtensionType) or types.is_run_end_encoded(kind):
        return Coded(np.arange(len(chunks)), objects(chunks.to_pylist()))
    if getattr(kind, "tz", None):
        sample = chunks.drop_null()[:1].cast(pyarrow.timestamp("s", kind.tz), safe=False)
        return _read_zoned(chunks.to_numpy(), sample.to_pylist())
    if types.is_time64(kind):
        return _read_times_of_day(chunks.cast("int64").cast(pyarrow.duration(kind.unit)).to_numpy())
    if chunks.null_count and (types.is_integer(kind) or types.is_boolean(kind)):
        filled = chunks.fill_null(pyarrow.scalar(0).cast(kind))
        return coded(filled.to_numpy(), chunks.is_null().to_numpy())
    return None


def _read_arrow_dictionary(column: Any) -> Coded:
    """Each chunk has a dictionary of its own, and a null may lie in that or in the indices."""
    import pyarrow

    def read(arrays: list[Any]) -> Coded:
        whole = pyarrow.chunked_array(arrays, column.type.value_type)
        return _read_arrow(whole) or coded(whole.to_numpy())

    indices: list[Array] = [np.zeros(0, int)]
    dictionaries, start = [], 0
    for chunk in column.chunks:
        if len(chunk.dictionary) > len(chunk):
            dictionaries.append(chunk.dictionary.take(chunk.indices))
            indices.append(start + np.arange(len(chunk)))
        else:
            dictionaries.append(chunk.dictionary)
            indices.append(start + chunk.indices.cast("int64").fill_null(-1 - start).to_numpy())
        start += len(dictionaries[-1])
    found = read(dictionaries)
    ordered = column.chunks if column.type.ordered else []
    return found._replace(
        codes=np.append(found.codes, np.int32(-1))[np.concatenate(indices)],
        order=merged_order([read([x.dictionary.drop_null()]).decoded() for x in ordered]),
    )


_READERS = {"pandas": _read_pandas, "polars": _read_polars, "pyarrow": _read_arrow}
