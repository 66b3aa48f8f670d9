"""Reads the frames and label columns of pandas, polars and Arrow, without importing them."""

import functools
from typing import Any, NamedTuple

import numpy as np

from fusedloss import _core
from fusedloss._definitions.base import Array


class Coded(NamedTuple):
    """A code for each row, or -1. Codes index `labels`, which may hold equal and missing ones.

    If there are `ranks`, they index those instead, which index labels that are distinct and sorted.
    """

    codes: Array
    labels: Array
    ranks: Array | None = None


def objects(items: Any) -> Array:
    return np.fromiter(items, object, len(items))


def _is_frame(given: object) -> bool:
    return _has_columns(type(given))  # type: ignore[arg-type]


@functools.lru_cache
def _has_columns(kind: type) -> bool:
    return hasattr(kind, "columns")


def frame_columns(given: Any) -> list[tuple[Any, Any]] | None:
    """The names and columns of a data frame, or None for anything else."""
    if not _is_frame(given):
        return None
    if hasattr(type(given), "items"):
        return list(given.items())
    names = given.column_names if hasattr(type(given), "column_names") else given.columns
    return [(name, given[name]) for name in names]


def read_coded(column: Any) -> Coded | None:
    """None for a column that NumPy reads faithfully and fast."""
    reader = _READERS.get(type(column).__module__.partition(".")[0])
    return reader(column) if reader and not _is_frame(column) else None


def _read_strings(column: Any) -> Coded:
    codes, strings, ranks = _core.factorize_strings(column.__arrow_c_stream__())
    return Coded(codes, objects(strings), ranks)


def _read_pandas(column: Any) -> Coded | None:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return None
    array = getattr(column, "array", column)
    if dtype.name == "category":
        return Coded(array.codes, np.asarray(array.categories))
    if str(getattr(dtype, "storage", "")).startswith("pyarrow"):
        return _read_arrow(array.__arrow_array__())
    codes, distinct = array.factorize()
    return Coded(codes, np.asarray(distinct))


def _read_polars(column: Any) -> Coded | None:
    kind = type(column.dtype).__name__
    if kind == "String":
        return _read_strings(column)
    has_own_labels = kind in ("Categorical", "Enum") or getattr(column.dtype, "time_zone", None)
    if not has_own_labels and not (
        column.null_count() and (column.dtype.is_integer() or kind == "Boolean")
    ):
        return None
    physical = column.to_physical()
    physical = physical.fill_null(strategy="zero") if column.null_count() else physical
    codes, first_rows = _core.factorize_array(physical.to_numpy())
    if column.null_count():
        is_null = np.asarray(column.is_null())
        codes[is_null] = -1
        present = np.flatnonzero(~is_null)
        first_rows[codes[present]] = present  # a row that shared its code with the nulls
    return Coded(codes, objects(column.gather(first_rows).to_list()))


def _read_arrow(column: Any) -> Coded | None:
    import pyarrow

    chunks = column if isinstance(column, pyarrow.ChunkedArray) else pyarrow.chunked_array([column])
    kind, types = chunks.type, pyarrow.types
    if str(kind) in ("string", "large_string", "string_view"):
        return _read_strings(chunks)
    if not chunks.null_count and (types.is_integer(kind) or types.is_date(kind)):
        return None
    encoded = chunks.dictionary_encode().combine_chunks()
    distinct = encoded.dictionary
    has_zone = getattr(kind, "tz", None)
    return Coded(
        encoded.indices.cast("int32").fill_null(-1).to_numpy(),
        objects(distinct.to_pylist()) if has_zone else distinct.to_numpy(zero_copy_only=False),
    )


_READERS = {"pandas": _read_pandas, "polars": _read_polars, "pyarrow": _read_arrow}
