"""`fusedloss eval`: a report of files, a batch at a time."""

import argparse
import contextlib
import io
import signal
import sys
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from fusedloss._inputs.arrays import Input
from fusedloss.cli import writers
from fusedloss.cli.files import Batch, Dialect, Reader, find_files, is_parquet
from fusedloss.evaluation import Report, evaluate
from fusedloss.evaluation.entries import checked_losses
from fusedloss.evaluation.groups import with_integer_labels

_BAR_WIDTH = 30
_PAGE = 1 << 16


def _separator(text: str) -> str:
    return "\t" if text in ("\\t", "tab") else text


def _line_count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number, not {text!r}")
    return int(text)


def _character(text: str) -> str:
    if len(text) > 1 or text.isalnum() or text in ("+", "-"):
        raise argparse.ArgumentTypeError(f"must be one mark, such as ',', not {text!r}")
    return text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add_list(flag: str, metavar: str, help: str, required: bool = True) -> None:
        parser.add_argument(
            flag, nargs="+", action="extend", required=required, metavar=metavar, help=help
        )

    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="Parquet, CSV or TSV, or a pattern"
    )
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the true values")
    add_list(
        "--pred", "COLUMN", "a column for each model, or else for each class or quantile level"
    )
    add_list("--loss", "LOSS", "such as mse, huber:delta=2 or quantile:quantile=0.1/0.5/0.9")
    add_list("--by", "COLUMN", "the keys to group by", required=False)
    parser.add_argument("--weight", metavar="COLUMN", help="the sample weights")
    parser.add_argument(
        "--missing",
        choices=["raise", "omit"],
        default="raise",
        help="what to do about a missing target",
    )
    parser.add_argument("--format", choices=["table", "csv", "json"], default="table")
    text = parser.add_argument_group("CSV and TSV files")
    text.add_argument("--sep", type=_separator, help="the separator, or tab (default: detected)")
    text.add_argument(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="'.' (the default) or ','",
    )
    text.add_argument(
        "--thousands",
        type=_character,
        default="",
        metavar="MARK",
        help="the mark between groups of digits",
    )
    text.add_argument(
        "--encoding", type=str.lower, default="utf-8", help="utf-8 (the default), utf-16 or latin-1"
    )
    text.add_argument(
        "--skip", type=_line_count, metavar="LINES", help="the lines above the header"
    )
    text.add_argument(
        "--footer", type=_line_count, metavar="ROWS", help="the rows to leave out at the end"
    )
    parser.set_defaults(run=run)


def _report_of(batch: Batch, names: list[str], options: argparse.Namespace) -> Report:
    def column(name: str) -> Input:
        values = batch.numbers[names.index(name)]
        return Input(name, values, None, lambda index: batch.place(name, index[0]))

    def place(index: tuple[int, ...]) -> str:
        return batch.place(options.pred[index[1] if index[1:] else 0], index[0])

    losses = [loss for loss, _ in checked_losses(options.loss)]
    columns = [column(name) for name in options.pred]
    predictions: Any = {x.name: x for x in columns}
    if any(loss._traits.classes for loss in losses):
        predictions = Input("--pred", np.stack([x.values for x in columns]).T, None, place)
    elif losses[0]._traits.levels:
        predictions = columns
    weight: Any = options.weight and column(options.weight)
    target: Any = column(options.target)
    by = dict(zip(options.by, batch.keys, strict=True))
    try:
        return evaluate(target, predictions, options.loss, weight, by, options.missing)
    except ValueError as error:
        message = str(error).replace('missing="omit"', "--missing omit")
        raise ValueError(
            message.replace(" is NaN,", " is missing,").replace("missing (NaN)", "missing")
        ) from None


def _with_progress(batches: Iterator[Batch]) -> Generator[Batch, None, None]:
    rows = 0
    try:
        for batch in batches:
            rows += len(batch.numbers[0])
            bar = "#" * round(_BAR_WIDTH * batch.progress)
            print(
                f"\r[{bar:{_BAR_WIDTH}}] {batch.progress:4.0%}  {rows:,} rows",
                end="",
                file=sys.stderr,
                flush=True,
            )
            yield batch
    finally:
        print("\r" + " " * (_BAR_WIDTH + 32), end="\r", file=sys.stderr, flush=True)


@contextlib.contextmanager
def _remembering_interrupts() -> Iterator[Callable[[], None]]:
    """DuckDB and Arrow may swallow a KeyboardInterrupt, or turn it into an error of their own."""
    received: list[bool] = []

    def check() -> None:
        if received:
            raise KeyboardInterrupt

    def handle(*_: object) -> None:
        received.append(True)
        check()

    before = signal.signal(signal.SIGINT, handle)
    try:
        yield check
    finally:
        signal.signal(signal.SIGINT, before)
        check()


def _write(report: Report, form: str) -> None:
    size = report.mean.size
    if isinstance(sys.stdout, io.TextIOWrapper):
        if form == "csv":
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        sys.stdout.reconfigure(errors="backslashreplace")
    if form == "table":
        print("\n".join(report._table(np.arange(size))))
        return
    pages = (report._columns(np.arange(k, min(k + _PAGE, size))) for k in range(0, size, _PAGE))
    write = writers.write_csv if form == "csv" else writers.write_json
    write(list(report._columns(np.arange(0))), pages, sys.stdout)


def run(options: argparse.Namespace) -> int:
    options.by = list(dict.fromkeys(options.by or []))
    if options.thousands == (options.decimal or "."):
        raise ValueError(
            f"--thousands is {options.thousands!r}, so --decimal must be the other mark"
        )
    checked_losses(options.loss)
    paths = find_files(options.files)
    names = list(dict.fromkeys([options.target, *options.pred, *filter(None, [options.weight])]))
    dialect = Dialect(*(getattr(options, name) for name in Dialect._fields))
    report: Report | int = 0
    with contextlib.ExitStack() as stack:
        check_interrupt = stack.enter_context(_remembering_interrupts())
        reader = stack.enter_context(contextlib.closing(Reader(dialect)))
        batches = stack.enter_context(contextlib.closing(reader.batches(paths, names, options.by)))
        if sys.stderr.isatty():
            batches = stack.enter_context(contextlib.closing(_with_progress(batches)))
        for batch in batches:
            check_interrupt()
            report += _report_of(batch, names, options)
    assert isinstance(report, Report)
    if not report.count.any():
        raise ValueError(
            "no row has a target and a weight above 0, so there is nothing to evaluate"
        )
    if not all(map(is_parquet, paths)):
        report = report._regrouped(*with_integer_labels(report._groups))
    _write(report, options.format)
    return 0
