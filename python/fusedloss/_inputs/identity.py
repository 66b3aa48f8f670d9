"""When two labels are the same, whatever container each came in."""

import datetime
import graphlib
import itertools
from typing import Any

import numpy as np

from fusedloss._inputs import Array

_PLAIN = {str, bytes, int, float, bool, type(None)}
_EPOCH, _MICROSECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)
_ATTOSECONDS = {
    **{unit: 1000**k for k, unit in enumerate(["as", "fs", "ps", "ns", "us", "ms", "s"])},
    **{unit: n * 10**18 for unit, n in [("m", 60), ("h", 3600), ("D", 86400), ("W", 604800)]},
}


def objects(items: Any) -> Array:
    return np.fromiter(items, object, len(items))


def listed(labels: Array) -> list[Any]:
    # Asked for Python's own types, NumPy gives nanosecond times as bare integers.
    return list(labels) if labels.dtype.kind in "mM" else labels.tolist()


def is_null(item: object) -> bool:
    return item is None or type(item).__name__ in ("NAType", "NaTType", "MaskedConstant")


def comparable(items: list[Any]) -> list[Any]:
    """Stand-ins that are equal, hash alike and sort just as the labels should.

    Python equates the two readings of a repeated hour, and tells one instant in two types apart.
    A missing label gives None or NaN.
    """
    return items if set(map(type, items)) <= _PLAIN else list(map(_stand_in, items))


def _stand_in(item: Any) -> Any:
    """A time is a kind and a count. The kinds are classes, so a mix of them does not sort."""
    if is_null(item):
        return None
    if isinstance(item, tuple):  # whose missing parts are equal, and come last
        return tuple((1,) if x is None or x != x else (0, x) for x in map(_stand_in, item))
    if isinstance(item, datetime.timedelta | np.timedelta64):
        return _counted(datetime.timedelta, getattr(item, "asm8", item))
    if not isinstance(item, datetime.date | np.datetime64):
        return item.item() if isinstance(item, np.generic) else item
    time: Any = getattr(item, "asm8", item)  # pandas keeps its nanoseconds there, in UTC
    offset = item.utcoffset() if isinstance(item, datetime.datetime) else None
    if isinstance(time, datetime.datetime):
        time = time.replace(tzinfo=None) - _EPOCH - (offset or datetime.timedelta())
    elif isinstance(time, datetime.date):
        time = time - _EPOCH.date()
    elif np.datetime_data(time.dtype)[0] in ("Y", "M"):
        time = time.astype("M8[D]")
    return _counted(datetime.datetime if offset is None else datetime.timezone, time)


def _counted(kind: type, time: Any) -> Any:
    if isinstance(time, datetime.timedelta):
        return kind, time // _MICROSECOND * _ATTOSECONDS["us"]
    unit, step = np.datetime_data(time.dtype)
    if np.isnat(time) or unit not in _ATTOSECONDS:
        return None if np.isnat(time) else time
    return kind, int(time.view(np.int64)) * step * _ATTOSECONDS[unit]


def places_among(labels: list[Any], known: list[Any], unknown: int = -1) -> Array:
    """The index of each label in `known`. A missing label is never known."""
    sought, own = comparable(labels), comparable(known)
    if sought is not labels and own is not known:
        kinds = {x[0] for x in sought + own if type(x) is tuple and x}
        if kinds >= {datetime.datetime, datetime.timezone}:
            raise TypeError("labels that are times all need a zone or none, or they cannot match")
    place_of = {label: k for k, label in enumerate(own) if label is not None}
    places = map(place_of.get, sought, itertools.repeat(unknown))
    return np.fromiter(places, np.int32, len(labels))


def merged_order(orders: list[Array]) -> Array | None:
    """Categories in an order that keeps each of these, or None where sorting by value serves."""
    stand_ins = [comparable(listed(order)) for order in orders]
    if all(each == stand_ins[0] for each in stand_ins):
        return orders[0] if orders else None
    graph: graphlib.TopologicalSorter[Any] = graphlib.TopologicalSorter()
    label_of: dict[Any, Any] = {}
    for order, items in zip(orders, stand_ins, strict=True):
        label_of.update(zip(items, listed(order), strict=True))
        for k, item in enumerate(items):
            graph.add(item, *items[max(k - 1, 0) : k])
    try:
        if all(items == sorted(items) for items in stand_ins):
            return None
        return objects([label_of[item] for item in graph.static_order()])
    except (TypeError, graphlib.CycleError):
        return None
