"""Writes pages of a report's columns as CSV or JSON."""

import csv
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from fusedloss.evaluation.text import Columns, as_plain


def _csv_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    value = as_plain(value)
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
    value = as_plain(value)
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
