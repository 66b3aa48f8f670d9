"""Runs scikit-learn's own losses on our kernels, for as long as a context lasts."""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fusedloss import _core, losses
from fusedloss._fused import Fused
from fusedloss.adapters.sklearn._private import loss_module

# The absolute and pinball losses are left out: their gradient at a tie differs from ours.
_EQUIVALENTS: dict[str, Callable[..., Fused]] = {
    "CyHalfSquaredError": functools.partial(losses.Expectile, 0.5),
    "CyHuberLoss": losses.Huber,
    "CyHalfPoissonLoss": losses.PoissonLogLink,
    "CyHalfGammaLoss": losses.GammaLogLink,
    "CyHalfTweedieLoss": losses.TweedieLogLink,
    "CyHalfBinomialLoss": losses.Logistic,
    "CyExponentialLoss": losses.Exponential,
    "CyHalfMultinomialLoss": losses.SoftmaxCrossEntropy,
}
_PARAMETERS = {"CyHuberLoss": ["delta"], "CyHalfTweedieLoss": ["power"]}


@dataclasses.dataclass(eq=False)
class Usage:
    """The calls that ran on our kernels, and those with input that only scikit-learn's take."""

    calls: int = 0
    passed_on: int = 0


_lock = threading.Lock()
_active: list[Usage] = []


@functools.lru_cache(64)
def _equivalent(name: str, *parameters: float) -> Fused:
    return _EQUIVALENTS[name](*parameters)


def _run(loss: Fused, y: Any, z: Any, weight: Any, outputs: dict[str, Any]) -> bool:
    """False if the kernel does not take these arrays as they are."""
    values, *derivatives = (
        outputs.get(name) for name in ("loss_out", "gradient_out", "hessian_out")
    )
    order = sum(x is not None for x in derivatives)
    if any(x is z for x in outputs.values()):  # scikit-learn could not start again after a failure
        return False
    out = (values, derivatives[0], tuple(derivatives))[order]
    result = loss._kernel(order, y, z, weight, "sum" if values is None else "none", out, None)
    if result is not None and order and values is not None:
        np.copyto(values, result[0])
    return result is not None


class _Accelerated:
    """Stands in for one of scikit-learn's compiled losses, which keeps its own parameters."""

    _own: Any

    def __init__(self, own: Any) -> None:
        object.__setattr__(self, "_own", own)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._own, name, value)

    def __reduce__(self) -> Any:
        return self._own.__reduce__()

    def _call(self, method: str, *positional: Any, **arguments: Any) -> None:
        own, outputs = self._own, {key: x for key, x in arguments.items() if key.endswith("_out")}
        name, is_done = type(own).__name__, False
        # scikit-learn asks for one thread where BLAS has the others.
        _core.cap_own_threads(arguments.get("n_threads", 1))
        try:
            if not positional:
                loss = _equivalent(name, *[getattr(own, key) for key in _PARAMETERS.get(name, ())])
                is_done = _run(
                    loss,
                    arguments["y_true"],
                    arguments["raw_prediction"],
                    arguments["sample_weight"],
                    outputs,
                )
        except ValueError:
            pass  # such as NaN, which scikit-learn propagates
        finally:
            _core.cap_own_threads(0)
        for usage in _active:
            usage.calls += is_done
            usage.passed_on += not is_done
        if not is_done:
            getattr(own, method)(*positional, **arguments)

    loss = functools.partialmethod(_call, "loss")
    gradient = functools.partialmethod(_call, "gradient")
    loss_gradient = functools.partialmethod(_call, "loss_gradient")
    gradient_hessian = functools.partialmethod(_call, "gradient_hessian")


def _get_closs(loss: Any) -> Any:
    own = vars(loss)["closs"]
    return _Accelerated(own) if type(own).__name__ in _EQUIVALENTS else own


def _set_closs(loss: Any, closs: Any) -> None:
    vars(loss)["closs"] = closs._own if isinstance(closs, _Accelerated) else closs


@contextlib.contextmanager
def accelerate() -> Iterator[Usage]:
    """Inside it, in every thread of this process, scikit-learn's losses run on our kernels.

    Estimators keep nothing of ours, so they work and pickle as usual afterwards.
    """
    base, usage = loss_module().BaseLoss, Usage()
    with _lock:
        _active.append(usage)
        base.closs = property(_get_closs, _set_closs)
    try:
        yield usage
    finally:
        with _lock:
            _active.remove(usage)
            if not _active:
                del base.closs
