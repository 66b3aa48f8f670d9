"""The commands, their arguments and their exit statuses."""

import argparse
import textwrap
from collections.abc import Sequence

from fusedloss import plot
from fusedloss._names import CLASSES
from fusedloss._runtime import __version__, info, set_num_threads
from fusedloss.cli import bench, eval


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
    scales = {name: loss()._traits.family.takes for name, loss in CLASSES.items()}
    for scale in dict.fromkeys(scales.values()):
        names = ", ".join(name for name in scales if scales[name] == scale)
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
    bench.run(options.losses or list(CLASSES), options.size, options.dtype)
    return 0


def _run_plot(options: argparse.Namespace) -> int:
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

    eval.add_arguments(
        commands.add_parser(
            "eval",
            help="score predictions in Parquet or CSV files",
            epilog=_losses_by_scale(),
            formatter_class=layout,
        )
    )

    race = commands.add_parser(
        "bench",
        help="race each loss against NumPy",
        epilog=_losses_by_scale(),
        formatter_class=layout,
    )
    race.add_argument(
        "losses", nargs="*", metavar="LOSS", help="such as mse or huber:delta=2 (default: all)"
    )
    race.add_argument(
        "--size",
        type=_count,
        default=bench.DEFAULT_SIZE,
        help="predictions per call (default: %(default)s)",
    )
    race.add_argument("--dtype", choices=["float32", "float64"], default="float64")
    race.add_argument("--threads", type=_count, help="the most threads to use")
    race.set_defaults(run=_run_bench)

    draw = commands.add_parser(
        "plot",
        help="draw losses and their gradients",
        epilog=_losses_by_scale(),
        formatter_class=layout,
    )
    draw.add_argument("losses", nargs="+", metavar="LOSS", help="such as mse or huber:delta=2")
    draw.add_argument("--output", required=True, metavar="FILE", help="such as losses.png or .svg")
    draw.set_defaults(run=_run_plot)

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
