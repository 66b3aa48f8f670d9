"""Runs a loss on the kernels."""

import abc
from typing import Any

from fusedloss import _core, _faults, _kernels, _row_faults
from fusedloss._arguments import Arguments, check_weight, multiclass_arguments, pointwise_arguments
from fusedloss._definitions import links
from fusedloss._definitions.base import Array, Loss
from fusedloss._definitions.domains import Domain
from fusedloss._definitions.multiclass import Multiclass
from fusedloss._definitions.pointwise import Pointwise
from fusedloss._inputs import Input, as_input
from fusedloss._kernels import EXACT, Shaping

# The name of a formula in the C++ catalogue, followed by its parameters.
Formula = tuple[Any, ...]


class Fused(Loss):
    _kernel: "_core.Kernel"

    @abc.abstractmethod
    def _build_kernel(self, shaping: Shaping | None = None) -> "_core.Kernel":
        """With a shaping, the kernel gives the curvature in place of the Hessian."""

    def _curved(self, shaping: Shaping | None = None) -> Loss:
        return self._twin(_kernel=self._build_kernel(shaping or Shaping()))  # type: ignore[no-any-return]

    @abc.abstractmethod
    def _arguments(self, order: int, *given: Any) -> Arguments: ...

    @abc.abstractmethod
    def _explain(self, call: Arguments, prediction: _faults.Found) -> ValueError:
        """Raise or return the error for input that the kernel refused."""

    def _define(self, **parameters: Any) -> None:
        super()._define(**parameters)
        object.__setattr__(self, "_kernel", self._build_kernel())

    def _evaluate(
        self,
        order: int,
        y_true: object,
        y_pred: object,
        sample_weight: object,
        reduction: str,
        out: object,
    ) -> Any:
        # The kernel takes plain arrays as they come, and returns None for anything else.
        try:
            result = self._kernel(order, y_true, y_pred, sample_weight, reduction, out, None)
            if result is not None:
                return result
            y_true, y_pred = y, z = as_input("y_true", y_true), as_input("y_pred", y_pred)
            weight = None
            if sample_weight is not None:
                sample_weight = weight = as_input("sample_weight", sample_weight)
            if out is None and y.mask is None and z.values.size:
                values, mask = (weight.values, weight.mask) if weight else (None, None)
                result = self._kernel(
                    order, y.values, z.values, values, reduction, None, (None, z.mask, mask)
                )
                if result is not None:
                    return result
            call = self._arguments(order, y, z, weight, reduction, out)
            return self._evaluate_checked(order, call, reduction, out)
        except _core.InvalidInput as fault:
            index, value = fault.args
        call = self._arguments(order, y_true, y_pred, sample_weight, reduction, out)
        raise self._explain(call, (index, value))

    def _linked(self, link: str, z: Input) -> Array:
        try:
            return _kernels.linked(link, z)  # type: ignore[no-any-return]
        except _core.InvalidInput:
            pass
        links.check_scores(link, z)
        raise AssertionError("the kernel refused scores that passed every check")

    def _mean_within(self, y: Input, sample_weight: object, domain: Domain) -> float | None:
        weight = check_weight(sample_weight, y.shape)
        if y.mask is not None or (weight and weight.mask is not None):
            return None
        try:
            return _kernels.average(y.values, weight.values if weight else None, domain)
        except _core.InvalidInput:
            return None

    def _evaluate_checked(self, order: int, call: Arguments, reduction: str, out: Any) -> Any:
        y = call.targets()
        if y.mask is not None or not call.z.values.size:  # the kernel would skip some weights
            _faults.check_weights(call)
        weight, weight_mask = (
            (call.weight.values, call.weight.mask) if call.weight else (None, None)
        )
        views = call.outputs if len(call.outputs) == 2 else next(iter(call.outputs), None)
        result = self._kernel(
            order,
            y.values,
            call.z.values,
            weight,
            reduction,
            views,
            (y.mask, call.z.mask, weight_mask),
        )
        assert result is not None, "the kernel declined arguments that passed every check"
        if out is None:
            return result
        return out if order == 0 else (result[0], out) if order == 1 else (result[0], *out)


class FusedPointwise(Fused, Pointwise):
    def _formula(self) -> Formula:
        definition = next(c for c in type(self).__mro__ if c.__module__ == Pointwise.__module__)
        return definition.__name__, *self._parameters.values()

    def _build_kernel(self, shaping: Shaping | None = None) -> "_core.Kernel":
        name, first, second, *_ = (*self._formula(), 0.0, 0.0)
        # See SeveralQuantiles in csrc/losses/residual.hpp.
        levels = [level if level <= 0.5 else level - 1 for level in self._levels]
        return _core.pointwise_kernel(
            f"Curved{name}" if shaping else name,
            (first, second),
            self._targets[:2],
            self._predictions[:2],
            levels,
            shaping or EXACT,
        )

    def _arguments(self, order: int, *given: Any) -> Arguments:
        return pointwise_arguments(self, order, *given)

    def _explain(self, call: Arguments, prediction: _faults.Found) -> ValueError:
        _faults.check_pointwise(self, call, prediction)
        return _faults.mean_of_nothing(call)


class FusedMulticlass(Fused, Multiclass):
    _reports_sum_gap = False

    @abc.abstractmethod
    def _formula(self) -> tuple[str, float]: ...

    def _build_kernel(self, shaping: Shaping | None = None) -> "_core.Kernel":
        return _core.multiclass_kernel(
            *self._formula(),
            self.class_weight or (),
            self.ignore_index,
            self._reports_sum_gap,
            shaping or EXACT,
        )

    def _arguments(self, order: int, *given: Any) -> Arguments:
        return multiclass_arguments(self, order, *given)

    def _explain(self, call: Arguments, prediction: _faults.Found) -> ValueError:
        _row_faults.check_multiclass(self, call, prediction)
        return _row_faults.mean_of_nothing(self, call)
