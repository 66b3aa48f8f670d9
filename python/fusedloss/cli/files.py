"""Streams columns of Parquet and CSV files through DuckDB."""

import contextlib
import glob
import os
import re
from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple

from fusedloss import _extras
from fusedloss._inputs import Array
from fusedloss._runtime import get_num_threads
from fusedloss.cli.totals_row import TotalsRow

_CELLS_PER_BATCH = 1 << 21
# Each of DuckDB's threads holds a row group, so memory would grow with the number of cores.
_MOST_THREADS = 8
_NUMERIC = re.compile(
    r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|BOOLEAN|DECIMAL\(.*\)|\"NULL\""
)
_LAYOUT_HINT = "--sep sets the separator, and --skip the lines above the header"


class Dialect(NamedTuple):
    """How text files are written. DuckDB detects what is None."""

    sep: str | None = None
    skip: int | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    thousands: str = ""
    footer: int | None = None


class Batch(NamedTuple):
    path: str
    first_row: int
    numbers: list[Array]  # NaN where a cell is missing
    keys: list[Any]
    progress: float  # of all the files

    def place(self, column: str, row: int) -> str:
        return f"{self.path}, column {column!r}, row {self.first_row + row + 1}"


class _Table(NamedTuple):
    """A call in SQL, its parameters, and the names and types of its columns."""

    source: str
    parameters: dict[str, Any]
    names: list[str]
    types: list[str]


def is_parquet(path: str) -> bool:
    return path.lower().endswith((".parquet", ".parq", ".pq"))


def find_files(patterns: Sequence[str]) -> list[str]:
    """Each file once, however many patterns name it."""
    paths: dict[str, str] = {}
    for pattern in patterns:
        found = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
        if not found:
            raise ValueError(f"no file matches {pattern!r}")
        for path in found:
            if not os.path.isfile(path):
                raise ValueError(
                    f"{path} is not a regular file; name the files in a folder with a pattern, "
                    "such as 'folder/*.parquet'"
                )
            if os.path.getsize(path) == 0:
                raise ValueError(f"{path} is empty")
            paths.setdefault(os.path.realpath(path), path)
    return list(paths.values())


class Reader:
    """Users' text reaches DuckDB only as parameters, and columns are named by their position."""

    def __init__(self, dialect: Dialect) -> None:
        self._duckdb = _extras.require("duckdb", "eval")
        self._arrow = _extras.require("pyarrow", "eval")
        self._dialect = dialect
        self._connection = self._duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "threads": min(get_num_threads(), _MOST_THREADS),
                "temp_directory": "",
            }
        )
        self._connection.execute(
            "SET enable_progress_bar = true; SET enable_progress_bar_print = false; "
            "SET enable_external_file_cache = false; SET streaming_buffer_size = '32MB'; "
            "SET TimeZone = 'UTC'"
        )

    def close(self) -> None:
        self._connection.close()

    def batches(
        self, paths: list[str], numbers: list[str], keys: list[str]
    ) -> Generator[Batch, None, None]:
        """At least one for each file. Where any file is text, all keys are."""
        has_text = not all(map(is_parquet, paths))
        sizes, done = [os.path.getsize(path) for path in paths], 0
        for path, size in zip(paths, sizes, strict=True):
            with self._worded_errors(path):
                for batch in self._read(path, numbers, keys, has_text):
                    yield batch._replace(progress=(done + size * batch.progress) / sum(sizes))
            done += size

    def _read(
        self, path: str, numbers: list[str], keys: list[str], keys_are_text: bool
    ) -> Iterator[Batch]:
        # DuckDB would expand a leading ~ and any pattern.
        literal = glob.escape(os.path.join(".", path))
        table = self._parquet(literal) if is_parquet(path) else self._text(literal)
        places = [self._position(path, table, name) for name in numbers + keys]
        selected = [self._number(path, table, k) for k in places[: len(numbers)]]
        if table.parameters.get("delim") == ";" and self._dialect.decimal is None:
            self._check_points_are_decimal(path, table, places[: len(numbers)])
        for k in places[len(numbers) :]:
            if re.search(r"\]$|^(STRUCT|MAP|UNION)", table.types[k]):
                raise ValueError(
                    f"{path}, column {table.names[k]!r} holds {table.types[k]}, "
                    "which cannot be a group key"
                )
            selected.append(
                f"nullif(trim(#{k + 1}::VARCHAR), '')" if keys_are_text else f"#{k + 1}"
            )
        footer = 0 if is_parquet(path) else self._dialect.footer
        limit = max(self._first("count(*)", table)[0] - footer, 0) if footer else None
        query = f"SELECT {', '.join(selected)} FROM {table.source} " + (
            "" if limit is None else f"LIMIT {limit}"
        )
        rows = max(_CELLS_PER_BATCH // len(selected), 4096)
        first_row, totals = 0, TotalsRow(len(numbers))
        with self._connection.sql(query, params=table.parameters).to_arrow_reader(rows) as stream:
            for columns in _batches_or_an_empty_one(stream, self._arrow):
                progress = max(self._connection.query_progress(), 0) / 100
                batch = Batch(path, first_row, [], columns[len(numbers) :], progress)
                for name, k, column in zip(numbers, places, columns, strict=False):
                    if column.null_count:
                        row = int(column.is_null().to_numpy(zero_copy_only=False).argmax())
                        (text,) = self._first(f"#{k + 1}", table, first_row + row)
                        raise ValueError(
                            f"{batch.place(name, row)} is {_shortened(text)!r}, "
                            f"not a number{_number_hint(text)}"
                        )
                    batch.numbers.append(column.to_numpy())
                yield batch
                first_row += len(columns[0])
                if footer is None:
                    totals.add(batch.numbers)
        if footer is None and totals.is_last(lambda: self._first("*", table, first_row - 1)):
            raise ValueError(
                f"{path}, row {first_row} holds the totals of the rows above it; "
                "--footer 1 leaves it out, and --footer 0 keeps it"
            )

    def _first(self, selected: str, table: _Table, offset: int = 0) -> Any:
        """One row, or None. It has a cursor of its own, since a stream may be open."""
        query = f"SELECT {selected} FROM {table.source} LIMIT 1 OFFSET {offset}"
        with self._connection.cursor() as cursor:
            return cursor.execute(query, table.parameters).fetchone()

    def _parquet(self, path: str) -> _Table:
        table = _Table("read_parquet($path, hive_types_autocast = false)", {"path": path}, [], [])
        columns = self._connection.sql(f"FROM {table.source} LIMIT 0", params=table.parameters)
        return table._replace(names=columns.columns, types=list(map(str, columns.types)))

    def _text(self, path: str) -> _Table:
        """Detection ignores ragged rows, so that reading can then say which line is at fault.

        Quotes and comments are not detected: a wrong guess at either drops rows in silence.
        """
        dialect = self._dialect
        options: dict[str, Any] = {
            "quote": '"',
            "escape": '"',
            "comment": "",
            "encoding": dialect.encoding,
            "delim": dialect.sep,
            "skip": dialect.skip,
        }
        options["compression"] = "gzip" if path.lower().endswith(".gz") else "auto"
        given = {name: value for name, value in options.items() if value is not None}
        sniffer = _call(
            "sniff_csv", path, **given, all_varchar=True, header=False, ignore_errors=True
        )
        options["delim"], options["skip"], found = self._first(
            "Delimiter, SkipRows, Columns", sniffer
        )
        options.update(
            auto_detect=False,
            hive_partitioning=False,
            columns={f"c{k}": "VARCHAR" for k in range(len(found))},
        )
        header = self._first("*", _call("read_csv", path, **options, header=False))
        table = _call("read_csv", path, **options, header=True)
        return table._replace(
            names=[(name or "").strip() for name in header or ()], types=["VARCHAR"] * len(found)
        )

    def _position(self, path: str, table: _Table, name: str) -> int:
        if table.names.count(name) > 1:
            raise ValueError(f"{path} has {table.names.count(name)} columns named {name!r}")
        if name not in table.names:
            listed = ", ".join(repr(_shortened(each)) for each in table.names[:200])
            hint = "" if is_parquet(path) else f" ({_LAYOUT_HINT})"
            raise ValueError(f"{path} has no column {name!r}; its columns are: {listed}{hint}")
        return table.names.index(name)

    def _check_points_are_decimal(self, path: str, table: _Table, places: list[int]) -> None:
        """Where semicolons separate fields, 1.234 is often a thousand and more."""
        cells = ", ".join(f"trim(#{k + 1})" for k in places)
        first_rows = table._replace(
            source=f"(SELECT [{cells}] AS cells FROM {table.source} LIMIT 1000)"
        )
        texts = [text for text in self._first("flatten(list(cells))", first_rows)[0] or [] if text]
        pointed = [text for text in texts if "." in text]
        if pointed and all(
            re.fullmatch(r"\D*|0|-?[1-9]\d{0,2}(\.\d{3})*(,\d+)?", text) for text in texts
        ):
            raise ValueError(
                f"{path} has numbers such as {pointed[0]}, which read two ways; "
                "give --decimal . or else --decimal , --thousands ."
            )

    def _number(self, path: str, table: _Table, k: int) -> str:
        """SQL for a column's numbers: NaN for a missing cell, and NULL for one that is bad."""
        cell, kind = f"#{k + 1}", table.types[k]
        if _NUMERIC.fullmatch(kind):
            return f"coalesce({cell}::DOUBLE, 'nan'::DOUBLE)"
        if kind != "VARCHAR":
            raise ValueError(f"{path}, column {table.names[k]!r} holds {kind}, not numbers")
        digits = cell
        if self._dialect.thousands:
            digits = f"replace({digits}, chr({ord(self._dialect.thousands)}), '')"
        if self._dialect.decimal == ",":
            digits = f"translate({digits}, ',.', '.,')"
        return (
            f"coalesce(try_cast({digits} AS DOUBLE), CASE "
            f"WHEN {cell} IS NULL OR lower(trim({cell})) IN ('', 'na', 'n/a', '#n/a', 'null', "
            "'none') THEN 'nan'::DOUBLE "
            f"WHEN lower(trim({cell})) = 'true' THEN 1 WHEN lower(trim({cell})) = 'false' THEN 0 "
            "END)"
        )

    @contextlib.contextmanager
    def _worded_errors(self, path: str) -> Iterator[None]:
        """DuckDB's messages run to many lines, and advise options that this program lacks."""
        try:
            yield
        except (
            self._duckdb.Error,
            self._arrow.ArrowException,
            OSError,
            RuntimeError,
            UnicodeError,
        ) as error:
            raise ValueError(f"{path}: {_cause(str(error), is_parquet(path))}") from None


def _call(function: str, path: str, **options: Any) -> _Table:
    arguments = "".join(f', "{name}" = ${name}' for name in options)
    return _Table(f"{function}($path{arguments})", {"path": path, **options}, [], [])


def _batches_or_an_empty_one(stream: Any, arrow: Any) -> Iterator[list[Any]]:
    batch = None
    for batch in stream:
        yield batch.columns
    if batch is None:
        yield [arrow.array([], field.type) for field in stream.schema]


def _number_hint(text: str) -> str:
    has_marks = re.fullmatch(r"[-+]?[0-9\s.,'\u2019]+([eE][-+]?\d+)?", text.strip())
    return "; --decimal and --thousands say how numbers are written" if has_marks else ""


def _shortened(text: str) -> str:
    return text if len(text) <= 80 else text[:77] + "..."


def _cause(message: str, of_parquet: bool) -> str:
    lines = re.sub(r"^[\w ]+ Error: ", "", message).splitlines() or [""]
    place = re.search(r"CSV Error on Line: (\d+)", message)
    at = f"line {place[1]}: " if place else ""
    if of_parquet:
        return lines[0]
    if re.search(
        r"Invalid unicode|not [\w-]+ encoded|support the encoding|codec can't decode", message
    ):
        return f"{at}the text is in another encoding; --encoding takes utf-8, utf-16 or latin-1"
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        return f"{at}expected {counts[1]} fields, found {counts[2]} ({_LAYOUT_HINT})"
    if "unterminated quote" in message:
        return f"{at}a quoted value is not closed, or text follows its closing quote"
    if "sniffing" in message or "state machine" in message:
        return (
            f"cannot be read as a table: its line endings or quotes may be mixed ({_LAYOUT_HINT})"
        )
    return lines[0]
