"""What fitting a linear model returns. Pickles name this module."""

from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array


class ConvergenceWarning(UserWarning):
    """A fit has no evidence that it reached the optimum."""


class Fit(NamedTuple):
    """With several classes or levels, `coef` has a row and `intercept` an entry for each.

    `optimality` is the evidence for `converged`: see `LinearObjective.minimize`.
    """

    coef: Array
    intercept: Any
    value: float
    converged: bool
    optimality: float
    n_iter: int


class Path(NamedTuple):
    """For each strength of a penalty, from the strongest: its costs, and its fit to all the rows.

    The costs leave out the penalty, and are means over the folds. `validation_stderr` comes from
    the scatter between folds. Without cross-validation, both of those of validation are NaN.
    """

    strengths: Array
    train_cost: Array
    validation_cost: Array
    validation_stderr: Array
    fits: list[Fit]

    @property
    def best_strength(self) -> float:
        """That of the lowest validation cost, or the strongest of several."""
        return float(self.strengths[self._best()])

    @property
    def best_fit(self) -> Fit:
        return self.fits[self._best()]

    def _best(self) -> int:
        if np.isnan(self.validation_cost).all():
            raise ValueError("no strength is best without cross-validation: give path a cv")
        return int(np.nanargmin(self.validation_cost))
