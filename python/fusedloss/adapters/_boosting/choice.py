"""When a host's own objective trains a loss, and which parameters cannot be had."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from fusedloss._inputs import Array
from fusedloss._native.call import Fused
from fusedloss.adapters._boosting.targets import short_name

_ALWAYS_BUILT_IN = ("squared_error", "logistic", "softmax_cross_entropy")
_KINKED = ("absolute_error", "quantile")
_OF_ORDER_ALONE = ("auc", "average_precision", "binary_error", "error", "map", "merror")


def built_in_kind(loss: Fused, y: Array, has_offset: bool, keeps_kinks: bool) -> str:
    """The loss's name as both hosts have it, or "" if their objective would do worse than ours.

    Their log links diverge on skewed targets, and their kinks fit no start beside an offset.
    `keeps_kinks` leaves those to us, as it must under constraints, which their leaves ignore.
    """
    kind, traits = short_name(loss), loss._traits
    if kind in _ALWAYS_BUILT_IN:
        is_plain = loss == type(loss)() and not (traits.classes and y.ndim > 1)
        return kind if is_plain and not (traits.has_labels and y.min() < 0) else ""
    return kind if kind in _KINKED and not (keeps_kinks or has_offset or y.ndim > 1) else ""


def refuse(name: str, reason: str) -> NoReturn:
    raise ValueError(f"params cannot set {name}: {reason}")


def with_implied(
    params: dict[str, Any], loss: Fused, host_names: Mapping[str, str]
) -> dict[str, Any]:
    """Adds the loss's parameters by the host's names for them, which its metrics read too."""
    implied = {host_names[key]: x for key, x in loss._parameters.items() if key in host_names}
    for name, value in implied.items():
        given = params.get(name)
        if (
            given is not None
            and np.array(given, float).ravel().tolist() != np.ravel(value).tolist()
        ):
            refuse(name, f"the loss is {loss!r}, so give the value to it")
    return params | {name: np.array(value).tolist() for name, value in implied.items()}


def check_host_metrics(loss: Fused, names: Sequence[str]) -> None:
    if loss._traits.link is None:
        for name in names:
            if name == "mape" or not name.startswith((*_OF_ORDER_ALONE, "multi_error", "ndcg")):
                raise ValueError(f"the metric {name} needs probabilities, which {loss!r} lacks")
