"""Writes the manual's tables of losses from the registry: `python tools/write_catalogue.py`."""

import inspect
import re
from pathlib import Path

from fusedloss._loss import links
from fusedloss._loss.traits import HARD_LABELS, SOFT_LABELS, Curvature
from fusedloss.losses import CATALOGUE

DOCS = Path(__file__).parent.parent / "docs"
HEADINGS = ["Class", "Takes", "Loss of one sample", "Target", "Inverse link", "Curvature"]
LINKS = {
    None: "None",
    links.IDENTITY: "z",
    links.EXP: "exp(z)",
    links.SIGMOID: "sigmoid(z)",
    links.DOUBLE_SIGMOID: "sigmoid(2z)",
    links.RAMP: "(z + 1)/2, within [0, 1]",
    links.SOFTMAX: "softmax(z)",
}
TARGETS = {HARD_LABELS: "binary", SOFT_LABELS: "binary or soft"}


def cells(loss):
    traits = loss()._traits
    parameters = inspect.signature(loss).parameters.values()
    curvature = "None"
    if isinstance(traits.curvature, Curvature):
        rule, number = traits.curvature
        curvature = f"{number:g}" if rule == "fixed" else rule.capitalize()
    return [
        f"`{loss.__name__}({', '.join(f'{p.name}={p.default}' for p in parameters)})`",
        traits.family.takes,
        " ".join(loss.__doc__.split("\n\n")[0].split()).rstrip(".").replace("|", r"\|"),
        "logits"
        if traits.has_target_logits
        else TARGETS.get(traits.family.targets, traits.family.targets.description),
        LINKS[traits.link],
        curvature,
    ]


def pages():
    """Each page's path, and the text that it should have."""
    for name, has_classes in [("losses.md", False), ("multiclass.md", True)]:
        losses = [x for x in CATALOGUE.values() if bool(x()._traits.classes) == has_classes]
        rows = [HEADINGS, ["---"] * len(HEADINGS), *map(cells, losses)]
        table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        text = (DOCS / name).read_text(encoding="utf-8")
        old = re.search(r"^\| Class \| Takes .*\n(\|.*\n)+", text, re.MULTILINE)
        yield DOCS / name, text.replace(old[0], table)


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, encoding="utf-8")
