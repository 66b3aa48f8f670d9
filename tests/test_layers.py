"""The layout of the source: what may import what, and who may know a loss by its class."""

import ast
import graphlib
from pathlib import Path

import pytest

from fusedloss.losses import CATALOGUE

SOURCE = Path(__file__).parent.parent / "python"
TREES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in SOURCE.rglob("*.py")
}
CORE = "fusedloss._core"
# A part imports only those in earlier rows.
LAYERS = [
    ["_core", "_extras"],
    ["_inputs"],
    ["_loss"],
    ["_native"],
    ["losses", "penalties", "_runtime"],
    ["_names"],
    ["metrics", "evaluation", "linear", "criteria"],
    ["reference", "adapters", "plot"],
    ["cli"],
    ["__main__"],
]
LAYER_OF = {part: k for k, row in enumerate(LAYERS) for part in row}
each_module = pytest.mark.parametrize("module", sorted(set(TREES) - {"fusedloss"}))


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (x.name for x in node.names if x.name.startswith("fusedloss"))
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            for name in (f"{node.module}.{x.name}" for x in node.names):
                if name.startswith("fusedloss."):
                    yield name if name in TREES or name == CORE else node.module


def part_of(module):
    return module.split(".")[1]


def test_no_imports_go_round_in_a_circle():
    graph = {module: set(imports(tree)) - {module} for module, tree in TREES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > len(TREES)


@each_module
def test_imports_go_down_and_leave_private_modules_alone(module):
    for other in imports(TREES[module]):
        if part_of(other) != part_of(module):
            assert LAYER_OF[part_of(other)] < LAYER_OF[part_of(module)], other
            assert not any(name.startswith("_") for name in other.split(".")[2:]), other


@each_module
def test_no_function_imports_from_the_package(module):
    functions = [x for x in ast.walk(TREES[module]) if isinstance(x, ast.FunctionDef)]
    assert [name for function in functions for name in imports(function)] == []


def test_the_input_layer_is_a_leaf_and_the_extension_has_two_doors():
    used = {x for m, tree in TREES.items() if "._inputs" in m for x in imports(tree)}
    assert {part_of(x) for x in used} == {"_inputs", "_core"}
    doors = {module for module, tree in TREES.items() if CORE in imports(tree)}
    assert doors == {"fusedloss._native", "fusedloss._inputs.scans"}


@each_module
def test_nothing_tests_the_class_of_a_loss(module):
    for node in ast.walk(TREES[module]):
        is_test = isinstance(node, ast.Call) and ast.unparse(node.func) in (
            "isinstance",
            "issubclass",
        )
        if is_test or isinstance(node, ast.Compare):
            names = {getattr(x, "id", getattr(x, "attr", "")) for x in ast.walk(node)}
            assert not names & set(CATALOGUE), ast.unparse(node)
