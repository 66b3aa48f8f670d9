"""Writes columns of results as an aligned table, CSV or JSON."""

import csv
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import numpy as np

Columns = dict[str, list[Any]]


def _plain(value: Any) -> Any:
    """A number, a bool, None or text."""
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    return value if value is None or isinstance(value, int | float | str) else str(value)


def shown(value: Any, is_label: bool) -> str:
    value = _plain(value)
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


def _csv_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    value = _plain(value)
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, str) and (
        value.lstrip().startswith(tuple("=+-@")) or value.startswith(("\t", "\r"))
    ):
        return "'" + value
    return value


def _rows(pages: Iterable[Columns]) -> Iterator[tuple[Any, ...]]:
    for page in pages:
        yield from zip(*page.values(), strict=True)


def write_csv(names: list[str], pages: Iterable[Columns], file: TextIO) -> None:
    # The writer quotes only the characters of its own line ending, so that must hold both.
    writer = csv.writer(file, lineterminator="\r\n")
    writer.writerow(map(_csv_cell, names))
    writer.writerows(map(_csv_cell, row) for row in _rows(pages))


def _json_value(value: Any) -> str:
    """JSON has no NaN or infinity, but its readers take 1e999 for the latter."""
    value = _plain(value)
    if not isinstance(value, float):
        return json.dumps(value)
    return "null" if math.isnan(value) else repr(value).replace("inf", "1e999")


def write_json(names: list[str], pages: Iterable[Columns], file: TextIO) -> None:
    keys, separator = [f"{json.dumps(name)}: " for name in names], ""
    file.write("[")
    for row in _rows(pages):
        fields = ", ".join(key + _json_value(value) for key, value in zip(keys, row, strict=True))
        file.write(f"{separator}\n  {{{fields}}}")
        separator = ","
    file.write("\n]\n")
