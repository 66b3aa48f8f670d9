"""The objective of a linear model, on the kernels. Pickles name this module."""

import operator
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss._inputs import Array, domains
from fusedloss._inputs.errors import mean_of_nothing
from fusedloss._loss.base import Loss
from fusedloss._loss.values import overridden, own_formula_error
from fusedloss._names import as_fused
from fusedloss._native.call import Fused
from fusedloss.linear._blas import one_blas_thread
from fusedloss.linear._fitting import Fitter
from fusedloss.linear._path import trace_path
from fusedloss.linear._problem import Limits
from fusedloss.linear.blocks import Blocks
from fusedloss.linear.definition import Objective, count_outputs, read_data
from fusedloss.linear.results import ConvergenceWarning, Fit, Path
from fusedloss.linear.rows import Curvature, Rows, normalised
from fusedloss.penalties import Penalty


class LinearObjective(Objective):
    """The mean loss of a linear model, plus a penalty on its coefficients.

    X
        A float32 or float64 array in any layout, or a CSR or CSC matrix, which is checked once and
        not copied. Data frames and other types are converted. Do not change X or y afterwards.
    loss
        A loss that takes raw scores, or its name.
    n_classes
        For class indices, if the highest class may be absent from y.
    offset
        Is added to the scores, and shaped like them. For a log link it is the log of an exposure.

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
        offset: ArrayLike | None = None,
    ) -> None:
        super().__init__(as_fused(loss), penalty, fit_intercept)
        self._arguments = (
            (X, y, self._loss, penalty, sample_weight, fit_intercept),
            n_classes,
            offset,
        )
        self._blocks = normalised(self._load(X, y, sample_weight, offset, n_classes))

    def _load(self, X: Any, y: Any, weight: Any, offset: Any, n_classes: int | None) -> Blocks:
        """Also sets the numbers of outputs and columns."""
        features, y, weight, offset = read_data(X, y, weight, offset)
        if features.shape[0] == 0:
            raise mean_of_nothing("X has no rows")
        self._set_shape(features.shape[1], count_outputs(self._loss, y, weight, n_classes))
        return Blocks([Rows(features, y, weight, offset, self._loss, self._outputs)])

    def __getstate__(self) -> Any:
        return self._arguments

    def __setstate__(self, state: Any) -> None:
        arguments, *options = state
        named = dict(zip(("n_classes", "offset"), options, strict=False))
        type(self).__init__(self, *arguments, **{x: y for x, y in named.items() if y is not None})

    def minimize(
        self, w0: ArrayLike | None = None, *, tol: float = 1e-6, max_iter: int = 500
    ) -> Fit:
        """Find the optimum, by a method that suits the loss and the penalty. It needs SciPy.

        The fit has `converged` only if its `optimality` is at most `tol`; otherwise it warns. For a
        smooth loss that is the largest (sub)gradient for standardised features, over the typical
        slope of the loss. For a piecewise linear loss it is the larger of that KKT residual and the
        relative duality gap, and the starting point `w0` is not used.
        """
        fit, warning = self._minimized(w0, tol, max_iter)
        if warning:
            warnings.warn(warning, ConvergenceWarning, 2)
        return fit

    def _minimized(self, w0: ArrayLike | None, tol: float, max_iter: int) -> tuple[Fit, str]:
        fitter = self._fitter(tol, max_iter)
        start = None if w0 is None else self._shaped("w0", w0)
        with one_blas_thread():
            solution = fitter.solve(self._penalty, start)
            fit = fitter.fit_of(solution, self._penalty)
        return fit, solution.trouble and f"the fit did not converge: {solution.trouble}"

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
            A number of folds, which are shuffled with a fixed seed and stratified by class; a
            scikit-learn splitter; pairs of training and validation row indices; or None for none.
        """
        path, warning = self._traced(strengths, cv, tol, max_iter)
        if warning:
            warnings.warn(warning, ConvergenceWarning, 2)
        return path

    def _traced(self, strengths: Any, cv: Any, tol: float, max_iter: int) -> tuple[Path, str]:
        fitter = self._fitter(tol, max_iter)
        if hasattr(cv, "get_n_splits"):
            cv = cv.split(*self._arguments[0][:2])
        with one_blas_thread():
            path, troubles = trace_path(fitter, self._penalty, strengths, cv)
        return (
            path,
            f"{len(troubles)} fits did not converge, the first {troubles[0]}" if troubles else "",
        )

    def _fitter(self, tol: float, max_iter: int) -> Fitter:
        if methods := overridden(type(self), ("__call__", "value_and_grad", "hessp", "hessian")):
            raise own_formula_error(type(self), methods)
        if operator.index(max_iter) < 1:
            raise ValueError(f"max_iter must be at least 1, not {max_iter}")
        limits = Limits(domains.LEVEL.parameter("tol", tol), max_iter)
        return Fitter(self._blocks, self._loss, self._outputs, self._fit_intercept, limits)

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
