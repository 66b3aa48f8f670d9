"""What is known of the frames and columns of pandas, polars and Arrow without reading them."""

import functools
import itertools
from collections import Counter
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


def column_names(given: Any) -> tuple[Any, ...]:
    """Of a data frame. Anything else has none."""
    kind: Any = type(given)
    if not is_frame(kind):
        return ()
    return tuple(given.column_names if hasattr(kind, "column_names") else given.columns)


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


def _dtypes(given: Any) -> list[Any]:
    kind: Any = type(given)
    if not is_frame(kind):
        return []
    return list(
        given.schema.types if hasattr(kind, "column_names") else getattr(given, "dtypes", ())
    )


def first_categorical(given: Any) -> str | None:
    """The name of such a column of a data frame, as code would write it."""
    for k, dtype in enumerate(_dtypes(given)):
        if is_categorical(dtype):
            return repr(column_names(given)[k])
    return None


def is_misread_whole(frame: Any) -> bool:
    """As one array, a null category becomes some value, and a time in polars a bare count."""
    is_polars = library_of(frame) == "polars"
    return any(is_categorical(x) or (is_polars and x.is_temporal()) for x in _dtypes(frame))


@functools.lru_cache
def has_index(kind: Any) -> bool:
    return library_of_kind(kind) == "pandas" and hasattr(kind, "iloc")


def check_aligned(named: dict[str, Any]) -> None:
    """Rows go by position. Where pandas labels show that this may mix them up, it raises."""
    distinct: list[tuple[str, Any]] = []
    for name, given in named.items():
        if given is None or type(given) is np.ndarray or not has_index(type(given)):  # type: ignore[arg-type]
            continue
        labels = given.index
        for other_name, other in distinct:
            if labels is other or labels.equals(other):
                break
            if _is_reordering(labels, other):
                raise ValueError(
                    f"{other_name} and {name} have the same index labels in different orders. If "
                    "they already match row by row, as after a step that renumbers the rows, pass "
                    ".to_numpy() or reset both indexes; otherwise reindex one like the other"
                )
        else:
            distinct.append((name, labels))


def check_columns(named: dict[str, tuple[Any, ...]]) -> None:
    """The same for the names of columns, where there are any."""
    distinct: dict[tuple[Any, ...], str] = {}
    for name, columns in named.items():
        distinct.setdefault(columns, name)
    for (a, first), (b, second) in itertools.combinations(distinct.items(), 2):
        if len(a) == len(b) and Counter(a) == Counter(b):
            raise ValueError(
                f"{first} and {second} have the same columns in different orders: "
                "select them in one order"
            )


def check_frames(named: dict[str, Any]) -> None:
    check_columns({name: column_names(given) for name, given in named.items()})


def check_class_order(name: str, given: Any) -> None:
    """Of an entry for each class, which `value_counts` lists by their size instead."""
    kind: Any = type(given)
    if has_index(kind) and _is_reordering(given.index, given.reset_index(drop=True).index):
        raise ValueError(f"{name} has its classes out of order: use .sort_index()")


def _in_utc(index: Any) -> Any:
    """pandas joins times of two zones as objects, which differ in a repeated hour."""
    if hasattr(index, "levels"):
        return index.set_levels(list(map(_in_utc, index.levels)))
    return index.tz_convert("UTC") if getattr(index, "tz", None) else index


def _is_reordering(a: Any, b: Any) -> bool:
    if len(a) != len(b):
        return False
    # Most unrelated indexes are integers, and their sums tell them apart without hashing.
    arrays = [np.asarray(x) for x in (a, b) if x.dtype.kind in "iu"]
    if [x.dtype for x in arrays] == [np.int64] * 2 and arrays[0].sum() != arrays[1].sum():
        return False
    codes, distinct = _in_utc(a).append(_in_utc(b)).factorize(use_na_sentinel=False)
    first, second = codes.reshape(2, -1)
    own, other = (np.bincount(x, minlength=len(distinct)) for x in (first, second))
    return np.array_equal(own, other) and not np.array_equal(first, second)
