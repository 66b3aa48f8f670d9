"""The objective of a linear model, on the kernels. Pickles name this module."""

import functools
import operator
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss import _extras
from fusedloss._inputs import Array, domains
from fusedloss._inputs.errors import mean_of_nothing
from fusedloss._loss.base import Loss
from fusedloss._loss.values import overridden, own_formula_error
from fusedloss._names import as_fused
from fusedloss._native.call import Fused
from fusedloss.linear._fitting import Fitter
from fusedloss.linear._path import trace_path
from fusedloss.linear.blocks import Blocks
from fusedloss.linear.definition import Objective, count_outputs, read_data
from fusedloss.linear.results import ConvergenceWarning, Fit, Path
from fusedloss.linear.rows import Curvature, Rows, normalised
from fusedloss.penalties import Penalty


@functools.cache
def _thread_pools() -> Any:
    _extras.require("scipy.linalg", "fit")
    return _extras.require("threadpoolctl", "fit").ThreadpoolController()


def _one_blas_thread() -> Any:
    """Idle BLAS threads spin for milliseconds after each call, on the cores that sweeps need."""
    return _thread_pools().limit(limits=1, user_api="blas")


class LinearObjective(Objective):
    """The mean loss of a linear model, plus a penalty on its coefficients.

    X
        A float32 or float64 array in any layout, or a CSR or CSC matrix, which is checked once and
        not copied. Data frames and other types are converted. Do not change X or y afterwards.
    loss
        A loss that takes raw scores, or its name.
    n_classes
        For class indices, if the highest class may be absent from y.

    `w` is flat: the coefficients, and then the intercept, which is not penalised. For a multiclass
    loss or several quantile levels, that row repeats for each class or level.
    """

    _loss: Fused
    _blocks: Blocks
    # The last point whose Hessian was asked for, since solvers want many products at each.
    _curved: tuple[bytes, Blocks] | None = None

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        loss: Loss | str,
        penalty: Penalty | None = None,
        sample_weight: ArrayLike | None = None,
        fit_intercept: bool = True,
        *,
        n_classes: int | None = None,
    ) -> None:
        super().__init__(as_fused(loss), penalty, fit_intercept)
        self._arguments = (X, y, self._loss, penalty, sample_weight, fit_intercept), n_classes
        self._blocks = normalised(self._load(X, y, sample_weight, n_classes))

    def _load(self, X: Any, y: Any, sample_weight: Any, n_classes: int | None) -> Blocks:
        """Also sets the numbers of outputs and columns."""
        features, y, weight = read_data(X, y, sample_weight)
        if features.shape[0] == 0:
            raise mean_of_nothing("X has no rows")
        self._columns = features.shape[1]
        self._outputs = count_outputs(self._loss, y, weight, n_classes)
        return Blocks([Rows(features, y, weight, self._loss, self._outputs)])

    def __getstate__(self) -> Any:
        return self._arguments

    def __setstate__(self, state: Any) -> None:
        type(self).__init__(self, *state[0], n_classes=state[1])

    def minimize(
        self, w0: ArrayLike | None = None, *, tol: float = 1e-6, max_iter: int = 500
    ) -> Fit:
        """Find the optimum, by a method that suits the loss and the penalty. It needs SciPy.

        The fit has `converged` only if its `optimality` is at most `tol`; otherwise it warns. For a
        smooth loss that is the largest (sub)gradient for standardised features, over the typical
        slope of the loss. For a piecewise linear loss it is the larger of that KKT residual and the
        relative duality gap, and the starting point `w0` is not used.
        """
        fitter = self._fitter(tol, max_iter)
        start = None if w0 is None else self._shaped("w0", w0)
        with _one_blas_thread():
            solution = fitter.solve(self._penalty, start)
            fit = fitter.fit_of(solution, self._penalty)
        if solution.trouble:
            warnings.warn(f"the fit did not converge: {solution.trouble}", ConvergenceWarning, 2)
        return fit

    def path(
        self,
        strengths: int | ArrayLike = 20,
        cv: Any = 5,
        *,
        tol: float = 1e-6,
        max_iter: int = 500,
    ) -> Path:
        """Fit each strength of this objective's penalty, or else of L2, and cross-validate it.

        strengths
            The strengths, or how many to spread over a range that suits the data.
        cv
            A number of folds, which are shuffled with a fixed seed and stratified by class. Or else
            pairs of training and validation row indices.
        """
        fitter = self._fitter(tol, max_iter)
        with _one_blas_thread():
            path, troubles = trace_path(fitter, self._penalty, strengths, cv)
        if troubles:
            warnings.warn(
                f"{len(troubles)} fits did not converge, the first {troubles[0]}",
                ConvergenceWarning,
                2,
            )
        return path

    def _fitter(self, tol: float, max_iter: int) -> Fitter:
        if methods := overridden(type(self), ("__call__", "value_and_grad", "hessp", "hessian")):
            raise own_formula_error(type(self), methods)
        if operator.index(max_iter) < 1:
            raise ValueError(f"max_iter must be at least 1, not {max_iter}")
        tol = domains.LEVEL.parameter("tol", tol)
        return Fitter(self._blocks, self._loss, self._outputs, self._fit_intercept, tol, max_iter)

    def _cost(self, parameters: Array, wants_gradient: bool) -> tuple[float, Array]:
        return self._blocks.total(Rows.cost, parameters, wants_gradient)  # type: ignore[no-any-return]

    def _curvature(self, parameters: Array) -> Blocks:
        curved, key = self._curved, parameters.tobytes()
        if curved is None or curved[0] != key:
            curved = self._curved = key, self._blocks.derive(Rows.curvature, parameters)
        return curved[1]

    def _cost_hessp(self, parameters: Array, direction: Array) -> Array:
        return self._curvature(parameters).total(Curvature.product, direction)  # type: ignore[no-any-return]

    def _cost_hessian(self, parameters: Array) -> Array:
        return self._curvature(parameters).total(Curvature.hessian, np.zeros(self._columns))  # type: ignore[no-any-return]
