"""The `fusedloss` command."""

import argparse
import textwrap
from collections.abc import Sequence

from fusedloss import _bench, _eval_command
from fusedloss._names import CLASSES
from fusedloss._runtime import __version__, info, set_num_threads


def _count(text: str) -> int:
    try:
        number = float(text)
    except ValueError:
        number = 0
    if number < 1 or not number.is_integer():
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(number)


def _losses_by_scale() -> str:
    paragraphs = []
    for scale in dict.fromkeys(loss._takes for loss in CLASSES.values()):
        names = ", ".join(name for name, loss in CLASSES.items() if loss._takes == scale)
        listing = textwrap.fill(names, 78, initial_indent="  ", subsequent_indent="  ")
        paragraphs.append(f"losses that take {scale}:\n{listing}")
    return "\n\n".join(paragraphs)


def _show_info(_: argparse.Namespace) -> int:
    for name, value in info().items():
        print(f"{name}: {', '.join(value) if isinstance(value, list) else value}")
    return 0


def _run_bench(options: argparse.Namespace) -> int:
    if options.threads:
        set_num_threads(options.threads)
    _bench.run(options.losses or list(CLASSES), options.size, options.dtype)
    return 0


def _run_plot(options: argparse.Namespace) -> int:
    from fusedloss import plot  # which needs matplotlib

    try:
        plot._save(options.losses, options.output)
    except OSError as error:
        raise ValueError(f"cannot write {options.output}: {error.strerror}") from None
    return 0


def _parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="fusedloss",
        description="Fast, exact loss functions.",
        epilog=_losses_by_scale(),
        formatter_class=layout,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    _eval_command.add_arguments(
        commands.add_parser(
            "eval",
            help="score predictions in Parquet or CSV files",
            epilog=_losses_by_scale(),
            formatter_class=layout,
        )
    )

    bench = commands.add_parser(
        "bench",
        help="time each loss against its NumPy reference",
        epilog=_losses_by_scale(),
        formatter_class=layout,
    )
    bench.add_argument(
        "losses", nargs="*", metavar="LOSS", help="such as mse or huber:delta=2 (default: all)"
    )
    bench.add_argument(
        "--size",
        type=_count,
        default=_bench.DEFAULT_SIZE,
        help="predictions per call (default: %(default)s)",
    )
    bench.add_argument("--dtype", choices=["float32", "float64"], default="float64")
    bench.add_argument("--threads", type=_count, help="the most threads to use")
    bench.set_defaults(run=_run_bench)

    plot = commands.add_parser(
        "plot",
        help="draw losses and their gradients",
        epilog=_losses_by_scale(),
        formatter_class=layout,
    )
    plot.add_argument("losses", nargs="+", metavar="LOSS", help="such as mse or huber:delta=2")
    plot.add_argument("--output", required=True, metavar="FILE", help="such as losses.png or .svg")
    plot.set_defaults(run=_run_plot)

    commands.add_parser("info", help="show the instruction set, threads and build").set_defaults(
        run=_show_info
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options))
    except (ValueError, TypeError, ImportError, MemoryError) as error:
        parser.exit(2, f"fusedloss: error: {error}\n")
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
