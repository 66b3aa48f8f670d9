from typing import Any

version: str
compiler: str
has_openmp: bool

class InvalidInput(ValueError): ...

class PointwiseLoss:
    def __init__(
        self,
        name: str,
        parameters: tuple[float, float],
        targets: tuple[float, float],
        predictions: tuple[float, float],
        /,
    ) -> None: ...
    def evaluate(
        self,
        order: int,
        y_true: object,
        y_pred: object,
        sample_weight: object,
        reduction: object,
        out: object,
        masks: object,
        /,
    ) -> Any: ...

def available_isas() -> list[str]: ...
def select_isa(name: str, /) -> None: ...
def current_isa() -> str: ...
def thread_limit() -> int: ...
def request_threads(count: int, /) -> None: ...
def set_cpu_quota(cpus: int, /) -> None: ...
def forbid_threads() -> None: ...
