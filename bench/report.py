"""Write the results in docs/benchmarks.md, and its chart: `python bench/report.py run.json`."""

import argparse
import json
import statistics
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
BEGIN, END = "<!-- bench/report.py writes from here -->", "<!-- to here -->"
OURS, AVX2, LIMIT = "fusedloss", "fusedloss AVX2", "memory limit"
PRODUCT = "one X @ w"
NOT_PEERS = {OURS, AVX2, LIMIT, PRODUCT, "Numba"}
TITLES = {
    "pointwise": "Pointwise losses",
    "variants": "Pointwise losses on other input",
    "conditions": "Pointwise losses in other conditions",
    "softmax": "Softmax cross-entropy",
    "softmax, Fortran order": "Softmax cross-entropy in Fortran order",
    "multiclass": "Other multiclass losses and options",
    "other": "Links, constants and penalties",
    "metrics": "Metrics",
    "evaluation": "Evaluation",
    "linear": "Linear objectives",
    "fits": "Linear fits",
    "adapters": "Adapters",
    "criteria": "Criteria",
}


def best_peer(cell):
    return min(cell["seconds"].keys() - NOT_PEERS, key=cell["seconds"].get)


def ratio(cell, peer=None, ours=OURS):
    return cell["seconds"][peer or best_peer(cell)] / cell["seconds"][ours]


def is_at_limit(cell):
    return cell["seconds"][OURS] <= 1.1 * cell["seconds"].get(LIMIT, 0)


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def table(header, rows):
    return "\n".join(
        "| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows]
    )


def mean_ratio(cells, peer=None, ours=OURS):
    ratios = [
        ratio(cell, peer, ours) for cell in cells if {peer or OURS, ours} <= cell["seconds"].keys()
    ]
    return f"{statistics.geometric_mean(ratios):.1f}x" if ratios else ""


def group(cells, *keys):
    groups = {}
    for cell in cells:
        groups.setdefault(tuple(cell[key] for key in keys), []).append(cell)
    return groups


def summary(cells):
    rows = []
    for (suite,), members in group(cells, "suite").items():
        sizes = sorted(group(members, "size").items(), key=lambda item: float(item[0][0] or 0))
        by_size = ", ".join(f"{mean_ratio(part)} at {size}" for (size,), part in sizes if size)
        others = [
            mean_ratio(members, ours=AVX2),
            mean_ratio(members, "NumPy"),
            mean_ratio(members, "Numba"),
        ]
        rows.append([TITLES[suite], f"**{mean_ratio(members)}**", by_size, *others])
    return table(["Work", "Best peer", "By size", "On AVX2", "NumPy", "Numba"], rows)


def misses(cells):
    """Worst first, by the share of its target that a cell reaches."""
    rows = []
    for cell in cells:
        name = f"{TITLES[cell['suite']]}: " + ", ".join(
            filter(None, map(cell.get, ["row", "dtype", "size"]))
        )
        targets = {
            PRODUCT: 1 / 1.15,
            "Numba": 0.9,
            best_peer(cell): 0 if is_at_limit(cell) else cell["target"],
        }
        for peer, target in targets.items():
            if peer in cell["seconds"] and (reached := ratio(cell, peer)) < target:
                rows.append(
                    (
                        reached / target,
                        name,
                        duration(cell["seconds"][OURS]),
                        peer,
                        f"{reached:.2f}x",
                        f"{target:.2g}x",
                    )
                )
    return table(
        ["Cell", "Our time", "Peer", "Speed-up", "Target"], [row[1:] for row in sorted(rows)]
    )


def entry(cell):
    on_avx2 = f" ({ratio(cell, ours=AVX2):.1f}x)" if AVX2 in cell["seconds"] else ""
    time, mark = duration(cell["seconds"][OURS]), " †" * is_at_limit(cell)
    if PRODUCT in cell["seconds"]:
        mark += f"; {1 / ratio(cell, PRODUCT):.2f} of one X @ w"
    return f"{time}, **{ratio(cell):.1f}x**{on_avx2} {best_peer(cell)}{mark}"


def details(cells):
    columns = sorted(group(cells, "dtype", "size"), key=lambda key: (key[0], float(key[1] or 0)))
    rows = []
    for (name,), members in group(cells, "row").items():
        by_column = group(members, "dtype", "size")
        rows.append(
            [name, *(entry(*by_column[key]) if key in by_column else "" for key in columns)]
        )
    return table(["", *(", ".join(filter(None, key)) for key in columns)], rows)


def chart(cells, path):
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fusedloss"})
    names = [name for (name,) in group(cells, "row")]
    figure, axes = plt.subplots(
        1, 2, figsize=(10, 1.5 + len(names) / 4), sharex=True, sharey=True, layout="constrained"
    )
    for axis, ((dtype,), members) in zip(axes, group(cells, "dtype").items(), strict=False):
        for marker, ((size,), part) in zip("os^", group(members, "size").items(), strict=False):
            axis.plot(
                [ratio(cell) for cell in part],
                [names.index(cell["row"]) for cell in part],
                marker,
                label=f"n = {size}",
            )
        axis.axvline(1, color="black")
        axis.set(
            title=dtype, xscale="log", xlabel="speed-up of value and gradient over the best peer"
        )
        axis.set_xticks([1, 2, 4, 8, 16], ["1x", "2x", "4x", "8x", "16x"])
        axis.minorticks_off()
        axis.grid(alpha=0.3)
    axes[0].set_yticks(range(len(names)), names)
    axes[0].invert_yaxis()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs",
        nargs="+",
        type=Path,
        help="from --benchmark-json; later runs replace the same tests",
    )
    tests = {}
    for path in parser.parse_args().runs:
        run = json.loads(path.read_text())
        tests |= {test["fullname"]: test["extra_info"] for test in run["benchmarks"]}
    records = list(tests.values())
    cells = [cell for suite in TITLES for cell in records if cell["suite"] == suite]
    info = cells[0]["info"]
    sections = [
        "## Results",
        "Measured on "
        f"{run['machine_info']['cpu']['brand_raw']} with {info['num_threads']} threads, "
        f"{info['isa']} kernels, {info['compiler']} and NumPy {info['numpy']}.",
        "These are geometric means of the speed-ups. The AVX2 column is over the best peer too.",
        summary(cells),
    ]
    if pointwise := [cell for cell in cells if cell["suite"] == "pointwise"]:
        chart(pointwise, DOCS / "benchmarks.svg")
        sections.append("![Speed-up of each pointwise loss over its best peer](benchmarks.svg)")
    sections += [
        "### Cells that miss their target, worst first",
        misses(cells),
        "### Every cell",
        "Each has our time, the **speed-up** over the best peer, the same on AVX2 in parentheses, "
        "and that peer. † marks a cell within 10% of the memory limit.",
    ]
    for (suite,), members in group(cells, "suite").items():
        sections += [f"#### {TITLES[suite]}", details(members)]
    memory = [
        [cell["row"], f"{cell['megabytes']:.1f}"] for cell in records if cell["suite"] == "memory"
    ]
    sections += [
        "### Memory beyond inputs and outputs",
        table(["Job, on 1e8 predictions", "MB"], memory),
    ]
    for cell in (cell for cell in records if cell["suite"] == "files"):
        peaks = [[rows, f"{peak:.0f}"] for rows, peak in cell["peaks"].items()]
        sections += ["### Peak memory of `fusedloss eval`", table(["Rows of Parquet", "MB"], peaks)]
    growth = [
        [cell["row"], duration(cell["usual"]), duration(cell["large"])]
        for cell in records
        if cell["suite"] == "growth"
    ]
    sections += ["### Ten times the size", table(["Job", "1e7 numbers", "1e8 numbers"], growth)]
    for cell in (cell for cell in records if cell["suite"] == "import"):
        sections += [
            "### Import",
            f"`import fusedloss` adds {duration(cell['added'])} to NumPy's own.",
        ]
    page = DOCS / "benchmarks.md"
    head, _, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    parts = [head + BEGIN, *sections, END + rest.partition(END)[2]]
    page.write_text("\n\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main()
