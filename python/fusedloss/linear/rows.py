"""One block of a linear model's data, and what each solver needs to know of it."""

import copy
from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import Input, plain
from fusedloss._inputs.errors import mean_of_nothing
from fusedloss._inputs.features import as_features
from fusedloss._loss.links import SOFTMAX
from fusedloss._loss.searches import quantile
from fusedloss._loss.targets import checked_targets
from fusedloss._native import core
from fusedloss._native.call import Fused
from fusedloss.linear._matrix import Matrix
from fusedloss.linear.blocks import Blocks
from fusedloss.linear.definition import target_mass


class Summary(NamedTuple):
    """Of one block. `share` and `target` are its parts of the total weight and a typical y."""

    share: float
    least_share: float
    largest_share: float
    rows: int
    entries: int
    is_dense: bool
    mean: Array
    variance: Array
    target: float


class Rows:
    """Never changed once it is built, so that a lost block can be made again.

    A row's share of the cost is its `weight`, which is at most 1, times `factor`.
    """

    def __init__(
        self, features: Any, y: Input, weight: Input | None, loss: Fused, outputs: int
    ) -> None:
        self.matrix, self.outputs, self.factor = Matrix(features), outputs, 1.0
        self.y, self.weight = checked_targets(loss, y, weight, outputs)
        if self.weight is not None and (largest := float(self.weight.max())) > 0:
            self.weight /= largest
            self.factor = largest
        self.loss: Fused = loss._averaged
        self._parts: list[Fused] = list(loss._traits.levels) or [self.loss]
        # Fits need the moments of a dense matrix, and they check it on the way.
        self._moments = self._find_moments() if self.matrix.is_dense else None
        self.matrix.check(None if self._moments is None else self._moments[1])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(
            state, weight=state["weight"] if state["weight"] is None else plain(state["weight"])
        )

    def _changed(self, **attributes: Any) -> "Rows":
        rows = copy.copy(self)
        vars(rows).update(attributes)
        return rows

    def mass(self) -> Any:
        return np.longdouble(self.factor) * (
            self.matrix.rows if self.weight is None else self.weight.sum()
        )

    def over(self, total_mass: Any) -> "Rows":
        return self._changed(factor=float(self.factor / total_mass))

    def reweighted(self, counts: Array) -> "Rows":
        weight = counts * (1.0 if self.weight is None else self.weight)
        return self._changed(weight=weight, _moments=None)

    def with_columns(self, columns: Array) -> "Rows":
        return self._changed(
            matrix=Matrix(as_features(self.matrix.features[:, columns])), _moments=None
        )

    def with_loss(self, loss: Fused) -> "Rows":
        return self._changed(loss=loss, _parts=[loss], outputs=1)

    def shares(self) -> Array:
        return (
            np.full(self.matrix.rows, self.factor)
            if self.weight is None
            else self.weight * self.factor
        )

    def targets(self) -> Array:
        """As float64, and 0 where they do not count."""
        y = Input("y", self.y).floats()
        return y if self.weight is None else np.where(self.weight > 0, y.T, 0).T

    def cost(self, parameters: Array, wants_gradient: bool) -> tuple[float, Array]:
        kernels = [part._kernel for part in self._parts]
        try:
            return self.matrix.design.cost(
                kernels, self.y, self.weight, self.factor / len(kernels), parameters, wants_gradient
            )
        except core.InvalidInput:
            raise ScoresOverflow(
                "the scores X @ w overflow, or X or y has changed since the objective was made"
            ) from None

    def _find_moments(self) -> tuple[Array, Array]:
        centre = self.matrix.row(0 if self.weight is None else int(self.weight.argmax()))
        return centre, self.matrix.moments(self.weight, centre)

    def summary(self) -> Summary:
        centre, sums = self._moments or self._find_moments()
        with np.errstate(all="ignore"):
            offset, square = sums[:, :-1] / (sums[0, -1] or 1)
            variance = square - offset * offset
        # What is left of a constant sparse column is rounding.
        variance[variance < 1e-14 * square] = 0
        target = float((self.targets() * self.shares()).sum()) if self.y.ndim == 1 else 0.0
        if self.loss._traits.is_redescending:
            # One outlier can take the mean to where such a loss has hardly any slope.
            target = quantile(self.targets(), self.weight, 0.5) * float(self.mass())
        matrix = self.matrix
        least = 1.0 if self.weight is None else self.weight.min(initial=1, where=self.weight > 0)
        return Summary(
            float(self.mass()),
            least * self.factor,
            self.factor * (1.0 if self.weight is None else self.weight.max()),
            matrix.rows,
            matrix.entries,
            matrix.is_dense,
            centre + offset,
            variance,
            target,
        )

    def _derivatives(self, scores: Array) -> tuple[float, Array, Array]:
        """The cost, and its derivatives with a run of rows for each output."""
        z = scores.T if self.outputs > 1 else scores[0]
        value, *derivatives = self.loss._evaluate(
            2, Input("y", self.y), z, self.weight, "sum", None
        )
        share = self.factor / len(self._parts)
        for derivative in derivatives:
            derivative *= share
        slopes, bends = (np.ascontiguousarray(x.T).reshape(scores.shape) for x in derivatives)
        return value * share, slopes, bends

    def at_constant(self, score: float) -> tuple[float, float, float]:
        """For scores that are all equal: the mean loss, squared slope and damped curvature."""
        scores = np.broadcast_to(score, (self.outputs, self.matrix.rows))
        mean, slopes, bends = self._derivatives(scores)
        shares = self.shares()
        squares = np.einsum(
            "ki,ki",
            slopes,
            slopes if self.weight is None else slopes / np.where(shares > 0, shares, 1),
        )
        squares /= self.factor if self.weight is None else 1
        curvature = float(self._damped(scores, slopes, bends, 1.0).sum())
        return mean, float(squares) / self.outputs, curvature / self.outputs

    def _damped(self, scores: Array, slopes: Array, bends: Array, damping: float) -> Array:
        """Where a loss is straight, a curvature of slope / residual stops at its minimum."""
        floor = np.abs(slopes, out=slopes)
        if self.loss._traits.is_of_residuals:
            distance = np.abs(scores - self.targets())
            floor /= np.maximum(distance, 1e-300, out=distance)
        floor *= damping
        return np.maximum(bends, floor, out=bends)

    def curvature(self, parameters: Array, damping: float | None = None) -> "Curvature":
        """Exact, or else damped and never negative."""
        scores = self.matrix.design.scores(parameters)
        if self.loss._traits.link is SOFTMAX:
            chances = self.loss.inverse_link(scores.T).T
            shares = self.factor if self.weight is None else self.shares()
            chances *= shares * target_mass(self.loss, self.y, self.weight)
            return Curvature(self.matrix, np.ascontiguousarray(chances), True)
        _, slopes, bends = self._derivatives(scores)
        return Curvature(
            self.matrix,
            bends if damping is None else self._damped(scores, slopes, bends, damping),
            False,
        )

    def covariance(self, centre: Array, every: int) -> Array:
        return self.matrix.gram(self.weight, centre, every) * self.factor

    def largest_score(self, parameters: Array) -> float:
        """In size, or for classes, in their range."""
        scores = self.matrix.design.scores(parameters)
        sizes = np.ptp(scores, axis=0) if self.outputs > 1 else np.abs(scores[0])
        return float(sizes.max(initial=0, where=True if self.weight is None else self.weight > 0))


class ScoresOverflow(ValueError):
    pass


def normalised(blocks: Blocks) -> Blocks:
    """Rows whose shares add up to 1."""
    mass = blocks.total(Rows.mass)
    if not mass > 0:
        raise mean_of_nothing()
    return blocks.derive(Rows.over, mass)


class Curvature(NamedTuple):
    """The Hessian of a row's scores is diag(q), less q q^T / sum(q) if the outputs are coupled."""

    matrix: Matrix
    q: Array
    is_coupled: bool

    def product(self, direction: Array) -> Array:
        return self.matrix.design.curvature_product(plain(self.q), self.is_coupled, direction)

    def diagonal(self, centre: Array) -> Array:
        """Averaged over the outputs, which is enough for a preconditioner."""
        q = self.q * (1 - self._probabilities()) if self.is_coupled else self.q
        return self.matrix.moments(q.mean(axis=0), centre)[1]  # type: ignore[no-any-return]

    def hessian(self, centre: Array) -> Array:
        outputs, width = len(self.q), self.matrix.columns + 1
        hessian = np.zeros((outputs, width, outputs, width))
        p = self._probabilities() if self.is_coupled else self.q
        for k in range(outputs):
            if not self.is_coupled:
                hessian[k, :, k] = self.matrix.gram(self.q[k], centre)
            # The diagonal blocks are sums of the others, which is cheaper and does not cancel.
            for m in range(k if self.is_coupled else 0):
                gram = self.matrix.gram(self.q[k] * p[m], centre)
                hessian[k, :, m] = hessian[m, :, k] = -gram
                hessian[k, :, k] += gram
                hessian[m, :, m] += gram
        return hessian.reshape(outputs * width, -1)

    def _probabilities(self) -> Array:
        return self.q / np.maximum(self.q.sum(axis=0), 1e-300)  # type: ignore[no-any-return]
