"""The targets and predictions of a regression metric, and its value for each output."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fusedloss._inputs import Array, domains
from fusedloss._inputs.arrays import Input, as_input, repeated
from fusedloss._inputs.errors import Search
from fusedloss._native import core
from fusedloss._native.kernels import deviation_within
from fusedloss.losses import RootMeanSquaredError
from fusedloss.metrics import _tables
from fusedloss.metrics._scores import Score

ROOT_MEAN_SQUARED = Score(RootMeanSquaredError())
_DEVIATION = deviation_within(domains.FINITE)


def _means(kernel: "core.Kernel", y: Array, z: Array, weight: Array | None) -> Any:
    """A number for a vector, and an array for a table. For the kernel of RMSE they are roots."""
    if z.ndim == 1:
        return kernel(0, y, z, weight, "mean", None, None)
    return core.column_means(kernel, y, z, weight)[0]


def _listed(means: Any) -> list[float]:
    return [means] if type(means) is float else means.tolist()


class Outputs:
    """The checked arguments of one call."""

    def __init__(
        self,
        y_true: object,
        y_pred: object,
        sample_weight: object,
        multioutput: Any,
        *other_modes: str,
    ) -> None:
        y, z = _tables.numbers("y_true", y_true), _tables.numbers("y_pred", y_pred)
        self.y, self.z = y.values, z.values
        if self.y.shape != self.z.shape:
            _tables.check_lengths(y, z)
            raise ValueError(f"y_true has shape {y.shape} but y_pred has shape {z.shape}")
        self.weight = _tables.weights(sample_weight, y)
        self.mode, self.output_weights = multioutput, None
        if not isinstance(multioutput, str):
            self.mode, self.output_weights = "weighted", self._checked_output_weights(multioutput)
        elif multioutput not in (modes := ("raw_values", "uniform_average", *other_modes)):
            raise ValueError(f"multioutput must be one of {modes} or weights, not {multioutput!r}")

    def _checked_output_weights(self, given: object) -> Array:
        weights = as_input("multioutput", given)
        if self.y.ndim == 1:
            raise ValueError("multioutput can list weights only where there are several outputs")
        if weights.shape != self.y.shape[1:]:
            raise ValueError(
                f"multioutput has shape {weights.shape} but there are {self.y.shape[1]} outputs"
            )
        Search().check(weights, domains.NON_NEGATIVE)
        if not weights.floats().any():
            raise ValueError("multioutput must have a weight above 0")
        return weights.floats()

    def pooled(self, score: Score) -> float:
        return score(self.y, self.z, sample_weight=self.weight)

    def each(self, score: Score) -> list[float]:
        try:
            return _listed(_means(score._kernel, self.y, self.z, self.weight))
        except core.InvalidInput:
            pass
        return [self.pooled(score)]  # which raises, with the place of the bad value

    def spreads(self) -> list[float]:
        """The standard deviation of each output, once the targets are known to be valid.

        Means are taken about a row that counts, so that a constant gives exactly 0.
        """
        y, weight, first = self.y, self.weight, 0
        if weight is not None and not (weight.dtype.kind != "V" and weight[0] > 0):
            first, _ = Search().first(Input("sample_weight", weight), lambda w: w > 0) or (0, 0)
        is_single = y.dtype == self.z.dtype == np.float32

        def mean_about(centre: Any, kernel: "core.Kernel") -> tuple[Any, Any]:
            """And the centre as the arithmetic rounded it."""
            row = np.array(centre, np.float32 if is_single else np.float64)
            means = _means(kernel, repeated(row, y.shape), y, weight)
            return means, row.astype(np.float64) if row.ndim else float(row)

        row = y[first] if y.dtype.kind != "V" else Input("y_true", y[first : first + 1]).floats()[0]
        offset, anchor = mean_about(row, _DEVIATION)
        if not math.isfinite(sum(_listed(offset))):  # some values span more than float64 does
            offset, anchor = mean_about(np.where(np.isfinite(offset), anchor, 0), _DEVIATION)
        root, centre = mean_about(anchor + offset, ROOT_MEAN_SQUARED._kernel)
        # What rounding took from the centre has added its square to the mean square.
        share = ((anchor - centre) + offset) / (root + (root == 0))
        return _listed(root * abs(1 - share * share) ** 0.5)

    def combine(self, values: list[float]) -> Any:
        if self.mode == "raw_values":
            return np.array(values)
        if len(values) == 1:
            return values[0]
        if self.output_weights is None and abs(sum(values)) < 1e300:
            return math.fsum(values) / len(values)
        weights = np.ones(len(values)) if self.output_weights is None else self.output_weights
        weights = weights / weights.max()
        return float(np.array(values)[weights > 0] @ (weights[weights > 0] / weights.sum()))

    def mean(self, score: Score, then: Callable[[float], float] | None = None) -> Any:
        if self.mode == "uniform_average" and then is None:
            return self.pooled(score)
        return self.combine(list(map(then or float, self.each(score))))
