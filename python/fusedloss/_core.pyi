from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from fusedloss._definitions.base import Array
from fusedloss._inputs import Input

version: str
compiler: str
has_openmp: bool

class InvalidInput(ValueError): ...

# Takes order, y_true, y_pred, sample_weight, reduction, out and masks: see csrc/bindings/call.hpp.
Kernel: TypeAlias = Callable[[int, object, object, object, object, object, object], Any]

def pointwise_kernel(
    name: str,
    parameters: tuple[float, float],
    targets: tuple[float, float],
    predictions: tuple[float, float],
    levels: Sequence[float],
    shaping: tuple[float, float, float],
    /,
) -> Kernel: ...
def column_means(kernel: Kernel, y: Array, z: Array, weight: Array | None, /) -> Array | None: ...
def multiclass_kernel(
    name: str,
    parameter: float,
    class_weights: Sequence[float],
    ignored_label: float | None,
    reports_sum_gap: bool,
    shaping: tuple[float, float, float],
    /,
) -> Kernel: ...

# See csrc/bindings/evaluation.cpp and factorize.cpp.
Measure: TypeAlias = list[tuple[int, Kernel, float]]

def evaluate(
    y: Input,
    weight: Input | None,
    predictions: list[Input],
    cohorts: list[tuple[Kernel | None, list[Measure]]],
    baseline: Measure,
    keys: Sequence[tuple[Any, ...]],
    omits_missing: bool,
    /,
) -> list[Array] | None: ...
def count_votes(key: tuple[Any, ...], rounds: int, truth: Array, /) -> list[Array] | None: ...
def ends_of(integers: Array, /) -> tuple[float, float]: ...
def factorize_array(items: Array, /) -> tuple[Array, Array]: ...
def factorize_strings(stream: object, /) -> tuple[Array, list[str], Array]: ...

# See csrc/bindings/linear.cpp.
class Design:
    def cost(
        self,
        kernels: list[Kernel],
        y: Array,
        weight: Array | None,
        factor: float,
        parameters: Array,
        wants_gradient: bool,
        /,
    ) -> tuple[float, Array]: ...
    def scores(self, parameters: Array, /) -> Array: ...
    def transposed_product(self, slopes: Array, /) -> Array: ...
    def curvature_product(
        self, curvature: Array, is_coupled: bool, direction: Array, /
    ) -> Array: ...

class DenseDesign(Design):
    def __init__(self, matrix: Array, /) -> None: ...
    def gram(self, weights: Array | None, centre: Array, every: int, /) -> Array: ...
    def moments(self, weights: Array | None, centre: Array, /) -> Array: ...

class SparseDesign(Design):
    def __init__(
        self,
        values: Array,
        indices: Array,
        starts: Array,
        rows: int,
        columns: int,
        is_by_rows: bool,
        /,
    ) -> None: ...

def descend_coordinates(
    hessian: Array, strengths: Array, sweeps: int, x: Array, gradient: Array, /
) -> None: ...

# See csrc/bindings/criteria.cpp.
Key: TypeAlias = tuple[Any, ...]

def cross_tables(
    classes: Key, features: Sequence[Key], weights: Array | None, /
) -> Array | None: ...
def impurity(
    part: Array, label: Array, mass: Array, criterion: str, /
) -> tuple[float, float, int]: ...
def information_gain(part: Array, label: Array, mass: Array, /) -> tuple[float, float]: ...
def class_moments(
    classes: Key, matrix: Array, less: Array | None, weights: Array | None, /
) -> Array | None: ...
def sort_rows(key: Key, /) -> tuple[Array, Array] | None: ...
def categorical_joint(
    features: Sequence[Key], tables: list[Array], prior: Array, /
) -> Array | None: ...
def gaussian_joint(matrix: Array, means: Array, scales: Array, prior: Array, /) -> Array | None: ...
def least_risk(joint: Array, costs: Array | None, actions: int, /) -> Array | None: ...
def vote_errors(labels: Key, truth: Array, weights: Array | None, /) -> Array | None: ...
def rebalance(missed: Array, weights: Array | None, /) -> tuple[float, float]: ...
def best_split(
    matrix: Array, y: Array, classes: int, weights: Array | None, criterion: str, least_leaf: int, /
) -> tuple[int, float, float]: ...
def available_isas() -> list[str]: ...
def select_isa(name: str, /) -> None: ...
def current_isa() -> str: ...
def thread_limit() -> int: ...
def request_threads(count: int, /) -> None: ...
def cap_own_threads(count: int, /) -> None: ...
def set_cpu_quota(cpus: int, /) -> None: ...
def forbid_threads() -> None: ...
