"""Runs scikit-learn's own losses on our kernels, within a context. Pickles name this module."""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fusedloss import losses
from fusedloss._native.call import Fused
from fusedloss._native.threads import ThreadCap, repays_threads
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
_THREADS_THAT_ONE_OF_OURS_BEATS = 4
_PARAMETERS = {"CyHuberLoss": ["delta"], "CyHalfTweedieLoss": ["power"]}


@dataclasses.dataclass(eq=False)
class Usage:
    """The calls that ran on our kernels, and those that were left to scikit-learn."""

    calls: int = 0
    passed_on: int = 0


_lock = threading.Lock()
_active: list[Usage] = []


@functools.lru_cache(64)
def _equivalent(name: str, *parameters: float) -> Fused:
    if name == "CyHalfTweedieLoss" and parameters == (0,):
        raise ValueError("at power 0, scikit-learn's loss has a further term in y")
    return _EQUIVALENTS[name](*parameters)


class _Plain:
    """Stands where a loss would read awkward arguments, which are better left to scikit-learn."""

    @staticmethod
    def _read(*_: object) -> None:
        raise ValueError("the arguments are not plain arrays")


def _run(
    own: Any,
    y_true: Any,
    raw_prediction: Any,
    sample_weight: Any,
    n_threads: int = 1,
    **outputs: Any,
) -> bool:
    """False if the call is better left to scikit-learn."""
    name = type(own).__name__
    loss = _equivalent(name, *[getattr(own, key) for key in _PARAMETERS.get(name, ())])
    y, z, weight = (
        x if x is None else np.asarray(x) for x in (y_true, raw_prediction, sample_weight)
    )
    is_large = repays_threads(np.size(raw_prediction))
    if not is_large and n_threads > _THREADS_THAT_ONE_OF_OURS_BEATS:
        return False
    values, *derivatives = (
        np.asarray(outputs[name]) if name in outputs else None
        for name in ("loss_out", "gradient_out", "hessian_out")
    )
    order = sum(x is not None for x in derivatives)
    if any(
        x is raw_prediction for x in outputs.values()
    ):  # scikit-learn could not start again after a failure
        return False
    out = (values, derivatives[0], tuple(derivatives))[order]
    with ThreadCap(n_threads if is_large else 1):
        result = loss._kernel(order, y, z, weight, "sum" if values is None else "none", out, _Plain)
    if order and values is not None:
        np.copyto(values, result[0])
    return True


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
        is_done = False
        # scikit-learn's own take what ours refuse, such as NaN, which they propagate.
        with contextlib.suppress(ValueError):
            is_done = not positional and _run(self._own, **arguments)
        for usage in _active:
            usage.calls += is_done
            usage.passed_on += not is_done
        if not is_done:
            getattr(self._own, method)(*positional, **arguments)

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
