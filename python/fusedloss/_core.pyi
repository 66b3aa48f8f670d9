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
    /,
) -> Kernel: ...
def multiclass_kernel(
    name: str,
    parameter: float,
    class_weights: Sequence[float],
    ignored_label: float | None,
    reports_sum_gap: bool,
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
def factorize_array(items: Array, /) -> tuple[Array, Array]: ...
def factorize_strings(stream: object, /) -> tuple[Array, list[str], Array]: ...
def available_isas() -> list[str]: ...
def select_isa(name: str, /) -> None: ...
def current_isa() -> str: ...
def thread_limit() -> int: ...
def request_threads(count: int, /) -> None: ...
def set_cpu_quota(cpus: int, /) -> None: ...
def forbid_threads() -> None: ...
