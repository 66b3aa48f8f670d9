"""Prints every result, and sums them up in the manual: `python bench/report.py run.json`."""

import argparse
import json
import statistics
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
BEGIN, END = "<!-- bench/report.py writes from here -->", "<!-- to here -->"
OURS, AVX2, LIMIT = "fusedloss", "fusedloss AVX2", "memory limit"
PRODUCT, BUFFERED = "the products alone", "our out="
NOT_PEERS = {OURS, AVX2, LIMIT, PRODUCT, BUFFERED}
MISSES_IN_THE_MANUAL = 12
TITLES = {
    "pointwise": "Pointwise losses",
    "variants": "Pointwise losses on other input",
    "conditions": "Pointwise losses in other conditions",
    "threads": "Our threads beside BLAS",
    "softmax": "Softmax cross-entropy",
    "softmax, Fortran order": "Softmax cross-entropy in Fortran order",
    "multiclass": "Other multiclass losses and options",
    "other": "Links, constants and penalties",
    "metrics": "Metrics",
    "evaluation": "Evaluation",
    "linear": "Linear objectives",
    "fits": "Linear fits",
    "adapters": "Adapters",
    "modules": "PyTorch's cross-entropies, forward and backward",
    "kl": "KL of two sets of logits",
    "head": "`linear_cross_entropy`",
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
        ratio(cell, peer, ours)
        for cell in cells
        if cell["has_fast_peer"] and {peer or OURS, ours} <= cell["seconds"].keys()
    ]
    return f"{statistics.geometric_mean(ratios):.1f}x" if ratios else ""


def group(cells, *keys):
    groups = {}
    for cell in cells:
        groups.setdefault(tuple(cell[key] for key in keys), []).append(cell)
    return groups


def is_missed(cell):
    return ratio(cell) < cell["target"] and not is_at_limit(cell)


def summary(cells):
    rows = []
    for (suite,), members in group(cells, "suite").items():
        sizes = sorted(group(members, "size").items(), key=lambda item: float(item[0][0] or 0))
        means = {size: mean_ratio(part) for (size,), part in sizes if size}
        by_size = ", ".join(f"{mean} at {size}" for size, mean in means.items() if mean)
        missed = f"{sum(map(is_missed, members))} of {len(members)}"
        others = mean_ratio(members, "NumPy"), missed
        rows.append([TITLES[suite], f"**{mean_ratio(members)}**", by_size, *others])
    return table(["Work", "Best peer", "By size", "NumPy", "Cells that miss"], rows)


def name_of(cell):
    return f"{TITLES[cell['suite']]}: " + ", ".join(
        filter(None, map(cell.get, ["row", "dtype", "size"]))
    )


def misses(cells, most=None):
    """Worst first. In a short list, each row of a benchmark has only its worst cell."""
    missed = sorted(filter(is_missed, cells), key=ratio)
    if most:
        missed = [worst for worst, *_ in group(missed, "suite", "row").values()][:most]
    rows = [
        [
            name_of(x),
            duration(x["seconds"][OURS]),
            best_peer(x),
            f"{ratio(x):.2f}x",
            f"{x['target']:.2g}x",
        ]
        for x in missed
    ]
    return table(["Cell", "Our time", "Peer", "Speed-up", "Target"], rows)


def allocation(cells):
    costs = [1 / ratio(cell, BUFFERED) for cell in cells if BUFFERED in cell["seconds"]]
    return (
        f"At 1e7, a pointwise call that allocates takes {statistics.geometric_mean(costs):.2f} "
        f"times as long as one with `out=`, and at most {max(costs):.2f}."
        if costs
        else ""
    )


def entry(cell):
    on_avx2 = f" ({ratio(cell, ours=AVX2):.1f}x)" if AVX2 in cell["seconds"] else ""
    time, mark = (
        duration(cell["seconds"][OURS]),
        " †" * is_at_limit(cell) + " ‡" * (not cell["has_fast_peer"]),
    )
    if PRODUCT in cell["seconds"]:
        mark += f"; {1 / ratio(cell, PRODUCT):.2f} of {PRODUCT}"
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


def sizes_and_memory(records):
    def of(suite):
        return [cell for cell in records if cell["suite"] == suite]

    memory = [[cell["row"], f"{cell['megabytes']:.1f}"] for cell in of("memory")]
    peaks = [[rows, f"{peak:.0f}"] for cell in of("files") for rows, peak in cell["peaks"].items()]
    growth = [[x["row"], duration(x["usual"]), duration(x["large"])] for x in of("growth")]
    return [
        table(["Memory beyond inputs and outputs, on 1e8 predictions", "MB"], memory),
        table(["Rows of Parquet for `fusedloss eval`", "Peak MB"], peaks),
        table(["Job", "1e7 numbers", "1e8 numbers"], growth),
        *(
            f"`linear_cross_entropy` takes {x['megabytes']:.0f} MB beyond its gradients."
            for x in of("head memory")
        ),
        *(f"`import fusedloss` adds {duration(x['added'])} to NumPy's own." for x in of("import")),
    ]


def write_manual(cells, records, processor):
    info = cells[0]["info"]
    memory = max(cell["megabytes"] for cell in records if cell["suite"] == "memory")
    chart([cell for cell in cells if cell["suite"] == "pointwise"], DOCS / "benchmarks.svg")
    sections = [
        "## Results",
        f"Geometric means of the speed-ups, on an {processor} with {info['num_threads']} threads, "
        f"{info['isa']} kernels, {info['compiler']} and NumPy {info['numpy']}.",
        summary(cells),
        f"{allocation(cells)}\nOn 1e8 predictions, no job takes over {memory:.1f} MB beyond its "
        "inputs and outputs.",
        "![Speed-up of each pointwise loss over its best peer](benchmarks.svg)",
        "## The worst misses",
        misses(cells, MISSES_IN_THE_MANUAL),
    ]
    page = DOCS / "benchmarks.md"
    head, _, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    parts = [head + BEGIN, *sections, END + rest.partition(END)[2]]
    page.write_text("\n\n".join(parts), encoding="utf-8")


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
    records = [record for record in tests.values() if record]
    cells = [cell for suite in TITLES for cell in records if cell["suite"] == suite]
    sections = [
        "Each cell has our time, the **speed-up** over the best peer, the same on AVX2 in "
        "parentheses if the machine has more, and that peer. † marks one within 10% of the memory "
        "limit, and ‡ one with only a slow peer."
    ]
    for (suite,), members in group(cells, "suite").items():
        sections += [f"# {TITLES[suite]}", details(members)]
    sections += ["# Size and memory", *sizes_and_memory(records), "# Misses", misses(cells)]
    print(*sections, "# Summary", summary(cells), allocation(cells), sep="\n\n")
    if {cell["suite"] for cell in records} >= {*TITLES, "memory"}:  # only after a whole run
        write_manual(cells, records, run["machine_info"]["cpu"]["brand_raw"])


if __name__ == "__main__":
    main()
