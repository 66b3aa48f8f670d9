"""Writes columns of results as an aligned table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

Columns = dict[str, list[Any]]


def as_plain(value: Any) -> Any:
    """A number, a bool, None or text."""
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    return value if value is None or isinstance(value, int | float | str) else str(value)


def shown(value: Any, is_label: bool) -> str:
    value = as_plain(value)
    if isinstance(value, float) and not is_label:
        return f"{value:.6g}"
    text = "(missing)" if value is None else str(value)
    return text if text.isprintable() and text else repr(text)


def table_lines(columns: Columns, labels: int, gap_after: int | None = None) -> Iterator[str]:
    """The first `labels` columns are aligned left, and the numbers after them right."""
    aligned = []
    for k, (name, values) in enumerate(columns.items()):
        cells = [shown(value, k < labels) for value in (name, *values)]
        if gap_after is not None:
            cells.insert(1 + gap_after, "...")
        width = max(map(len, cells))
        aligned.append([cell.ljust(width) if k < labels else cell.rjust(width) for cell in cells])
    return map("  ".join, zip(*aligned, strict=True))
