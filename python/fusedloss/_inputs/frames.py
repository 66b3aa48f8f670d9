"""What is known of the frames and columns of pandas, polars and Arrow without reading them."""

import functools
import sys
from typing import Any

import numpy as np


def library_of(given: object) -> str:
    return library_of_kind(type(given))  # type: ignore[arg-type]


@functools.lru_cache
def library_of_kind(kind: Any) -> str:
    """Also for a subclass that another library defines."""
    homes = [base.__module__.partition(".")[0] for base in kind.__mro__]
    return next((x for x in ("pandas", "polars", "pyarrow", "torch") if x in homes), "")


@functools.lru_cache
def is_frame(kind: Any) -> bool:
    return hasattr(kind, "columns")


def frame_columns(given: Any) -> list[tuple[Any, Any]] | None:
    """The names and columns of a data frame, or None for anything else."""
    kind: Any = type(given)
    if not is_frame(kind):
        return None
    if hasattr(kind, "items"):
        return list(given.items())
    if hasattr(kind, "column_names"):
        return list(zip(given.column_names, given.columns, strict=True))
    return [(name, given[name]) for name in given.columns]


def is_categorical(dtype: Any) -> bool:
    kind = type(getattr(dtype, "pyarrow_dtype", dtype)).__name__
    return kind in ("CategoricalDtype", "Categorical", "Enum", "DictionaryType")


def categorical_columns(given: Any) -> list[Any]:
    """The names of those that a data frame has."""
    kind: Any = type(given)
    if not is_frame(kind):
        return []
    if hasattr(kind, "column_names"):
        return [field.name for field in given.schema if is_categorical(field.type)]
    dtypes = list(getattr(given, "dtypes", ()))
    return [given.columns[k] for k, dtype in enumerate(dtypes) if is_categorical(dtype)]


def check_aligned(named: dict[str, Any], axis: int = 0) -> None:
    """Rows go by position. Where pandas labels show that this would mix them up, it raises."""
    if (pandas := sys.modules.get("pandas")) is None:
        return
    kinds = pandas.DataFrame if axis else (pandas.Series, pandas.DataFrame)
    distinct: list[tuple[str, Any]] = []
    for name, given in named.items():
        if not isinstance(given, kinds):
            continue
        labels = given.columns if axis else given.index
        for other_name, other in distinct:
            if labels is other or labels.equals(other):
                break
            if _is_reordering(labels, other):
                what = "columns" if axis else "index labels"
                raise ValueError(
                    f"{other_name} and {name} have the same {what} in different orders: "
                    "reindex one like the other, or pass .to_numpy() to match them by position"
                )
        else:
            distinct.append((name, labels))


def _is_reordering(a: Any, b: Any) -> bool:
    if len(a) != len(b):
        return False
    # Most unrelated indexes are integers, and their sums tell them apart without hashing.
    arrays = [np.asarray(x) for x in (a, b) if x.dtype.kind in "iu"]
    if [x.dtype for x in arrays] == [np.int64] * 2 and arrays[0].sum() != arrays[1].sum():
        return False
    codes, distinct = a.append(b).factorize(use_na_sentinel=False)
    first, second = codes.reshape(2, -1)
    own, other = (np.bincount(x, minlength=len(distinct)) for x in (first, second))
    return np.array_equal(own, other) and not np.array_equal(first, second)
