"""Runs a loss on the kernels."""

from collections.abc import Callable
from typing import Any, NoReturn

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import Input
from fusedloss._inputs.domains import Domain
from fusedloss._loss import faults
from fusedloss._loss.arguments import Arguments, read_arguments
from fusedloss._loss.base import Loss
from fusedloss._loss.links import Link
from fusedloss._native import core, kernels
from fusedloss._native.kernels import Formula, Shaping

core.set_input_type(Input)


class Fused(Loss):
    _kernel: "core.Kernel"
    # The kernel calls this for arguments that are not plain arrays.
    _read = read_arguments

    def _define(self, **parameters: Any) -> None:
        super()._define(**parameters)
        kernel = self._build_kernel(None)
        for name in "_kernel", "_run":
            object.__setattr__(self, name, kernel)

    def _formula(self) -> Formula:
        return self._definition.__name__, *self._parameters.values()

    def _build_kernel(self, shaping: Shaping | None) -> "core.Kernel":
        (name, *parameters), traits = self._formula(), self._traits
        if form := traits.classes:
            weights = form.class_weight or ()
            return core.multiclass_kernel(
                name, parameters, weights, form.ignore_index, form.slack, shaping
            )
        # Each level has its own value of the one parameter.
        levels, parameters = (parameters, parameters[:1]) if traits.levels else ([], parameters)
        domains = traits.family.targets[:2], traits.family.predictions[:2]
        return core.pointwise_kernel(name, parameters, *domains, levels, shaping)

    def _curved(self, shaping: Shaping | None = None) -> Loss:
        shaping = shaping or Shaping()
        if (
            self._traits.classes and self._traits.pieces
        ):  # its Hessian is 0, so a floor is all of it
            shaping = Shaping(floor=self._curvature().number)
        kernel = self._build_kernel(shaping)
        return self._copy(_kernel=kernel, _run=kernel)

    def _evaluate(
        self, order: int, y: object, z: object, weight: object, reduction: str, out: object
    ) -> Any:
        return self._kernel(order, y, z, weight, reduction, out, self)

    def _refuse(self, call: Arguments, prediction: Any) -> NoReturn:
        """The kernel calls this for a bad value."""
        faults.check_call(self._traits, call, prediction)
        raise faults.mean_of_nothing(self._traits, call)

    def _linker(self, link: Link) -> Callable[[object], Array]:
        return kernels.Linker(link).linked

    def _mean_within(self, y: Input, weight: Input | None, domain: Domain) -> float | None:
        if y.mask is not None or (weight and weight.mask is not None):
            return None
        try:
            return kernels.average(y.values, weight.values if weight else None, domain)
        except core.InvalidInput:
            return None
