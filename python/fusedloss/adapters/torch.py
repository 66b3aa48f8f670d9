"""Any loss in PyTorch, and faster namesakes of its cross-entropies. Pickles name this module."""

import operator
from typing import Any

import numpy as np

from fusedloss._inputs.frames import check_aligned
from fusedloss._loss.arguments import check_reduction
from fusedloss._loss.base import Loss
from fusedloss._names import as_fused
from fusedloss.adapters import _autodiff
from fusedloss.adapters._torch import criteria, derivatives, head
from fusedloss.adapters._torch.jobs import Options
from fusedloss.adapters._torch.tensors import torch

__all__ = [
    "BCEWithLogitsLoss",
    "CrossEntropyLoss",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "linear_cross_entropy",
    "wrap",
]


class Wrapped:
    def __init__(self, loss: Loss | str, reduction: str, axis: int = -1) -> None:
        self.loss, self.reduction, self.axis = as_fused(loss), reduction, operator.index(axis)
        check_reduction(self.loss, reduction)
        self._text, self._has_columns = (
            _autodiff.text_of(self.loss),
            self.loss._traits.has_columns,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Wrapped, (self.loss, self.reduction, self.axis)

    def __repr__(self) -> str:
        axis = f", axis={self.axis}" * (self.axis != -1)
        return f"wrap({self.loss!r}, reduction={self.reduction!r}{axis})"

    def __call__(self, y_pred: Any, y_true: Any, sample_weight: Any = None) -> torch.Tensor:
        z, y = _on_cpu("y_pred", y_pred), _on_cpu("y_true", y_true)
        weight = None if sample_weight is None else _on_cpu("sample_weight", sample_weight)
        if weight is not sample_weight and not torch.compiler.is_compiling():
            check_aligned({"y_true": y_true, "sample_weight": sample_weight})
        if not z.is_floating_point():
            raise TypeError(
                f"y_pred must hold floats, not {z.dtype}; the order is (y_pred, y_true)"
            )
        if is_moved := self._has_columns and _autodiff.moves_axis(self.axis, z.ndim):
            y, z = y.movedim(self.axis, -1) if y.ndim == z.ndim else y, z.movedim(self.axis, -1)
        value: torch.Tensor = derivatives.evaluated(
            self.loss, self._text, self.reduction, z, y, weight
        )
        return value.movedim(-1, self.axis) if is_moved and value.ndim == z.ndim else value


def _on_cpu(name: str, given: Any) -> torch.Tensor:
    tensor = given
    if not isinstance(given, torch.Tensor):
        numbers = given if torch.compiler.is_compiling() else _autodiff.numbers_of(name, given)
        tensor = torch.as_tensor(np.array(numbers))
    if not tensor.is_cpu:
        raise TypeError(
            f"{name} must be on the CPU, not on {tensor.device}: fusedloss has no GPU kernels"
        )
    return tensor  # type: ignore[no-any-return]


def wrap(loss: Loss | str, reduction: str = "mean", axis: int = -1) -> Wrapped:
    """A differentiable `f(y_pred, y_true, sample_weight=None)`, with any classes on `axis`.

    Its result has y_pred's type, or float32 if that is of half precision.
    """
    return Wrapped(loss, reduction, axis)


def _reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    if size_average is None and reduce is None:
        return reduction
    return torch.nn._reduction.legacy_get_string(size_average, reduce)


def cross_entropy(
    input: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> torch.Tensor:
    """As `torch.nn.functional.cross_entropy`."""
    reduction = _reduction(size_average, reduce, reduction)
    options = Options(False, reduction, ignore_index, label_smoothing)
    return criteria.evaluated(options, input, target, weight, None)


def binary_cross_entropy_with_logits(
    input: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: torch.Tensor | None = None,
) -> torch.Tensor:
    """As `torch.nn.functional.binary_cross_entropy_with_logits`."""
    options = Options(True, _reduction(size_average, reduce, reduction))
    return criteria.evaluated(options, input, target, weight, pos_weight)


def linear_cross_entropy(
    input: torch.Tensor,
    linear_weight: torch.Tensor,
    target: torch.Tensor,
    *,
    linear_bias: torch.Tensor | None = None,
    weight: torch.Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
) -> torch.Tensor:
    """As `torch.nn.functional.linear_cross_entropy`, without ever holding all the logits."""
    return head.evaluated(
        input, linear_weight, linear_bias, target, weight, reduction, ignore_index, label_smoothing
    )


class CrossEntropyLoss(torch.nn.CrossEntropyLoss):
    """As `torch.nn.CrossEntropyLoss`."""

    def forward(self, input: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


class BCEWithLogitsLoss(torch.nn.BCEWithLogitsLoss):
    """As `torch.nn.BCEWithLogitsLoss`."""

    def forward(self, input: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )
