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
from fusedloss.linear.definition import checked_offset, target_mass


class Moments(NamedTuple):
    """Of the columns of one block, which has this share of the total weight."""

    share: float
    mean: Array
    variance: Array


class Summary(NamedTuple):
    """Of one block. `target` and `offset` are its parts of typical ones, the latter linked."""

    moments: Moments
    least_share: float
    largest_share: float
    rows: int
    entries: int
    is_dense: bool
    has_offset: bool
    target: float
    offset: Any


class Rows:
    """Never changed once it is built, so that a lost block can be made again.

    A row's share of the cost is its `weight`, which is at most 1, times `factor`. `offset` has a
    run of rows for each output. `whole` has every column, where `matrix` has a working set.
    """

    def __init__(
        self,
        features: Any,
        y: Input,
        weight: Input | None,
        offset: Input | None,
        loss: Fused,
        outputs: int,
    ) -> None:
        self.matrix, self.outputs, self.factor = Matrix(features), outputs, 1.0
        self.whole, self.offset = self.matrix, checked_offset(loss, offset, outputs)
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
        arrays = {x: plain(state[x]) for x in ("weight", "offset") if state[x] is not None}
        vars(self).update(state, **arrays)

    def changed(self, **attributes: Any) -> "Rows":
        rows = copy.copy(self)
        vars(rows).update(attributes)
        return rows

    def mass(self) -> Any:
        return np.longdouble(self.factor) * (
            self.matrix.rows if self.weight is None else self.weight.sum()
        )

    def over(self, total_mass: Any) -> "Rows":
        return self.changed(factor=float(self.factor / total_mass))

    def reweighted(self, counts: Array) -> "Rows":
        weight = counts * (1.0 if self.weight is None else self.weight)
        return self.changed(weight=weight, _moments=None)

    def with_matrix(self, matrix: Matrix) -> "Rows":
        return self.changed(matrix=matrix, whole=matrix, _moments=None)

    def with_columns(self, columns: Array) -> "Rows":
        features = self.matrix.features
        is_by_rows = self.matrix.is_dense and features.flags.c_contiguous
        part = features.take(columns, axis=1) if is_by_rows else features[:, columns]
        return self.changed(matrix=Matrix(as_features(part)), _moments=None)

    def with_loss(self, loss: Fused, output: int) -> "Rows":
        offset = None if self.offset is None else self.offset[output : output + 1]
        return self.changed(loss=loss, _parts=[loss], outputs=1, offset=offset)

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

    def net_targets(self) -> Array:
        """Less the offset, for a loss of one residual."""
        return self.targets() if self.offset is None else self.targets() - self.offset[0]

    def scores(self, parameters: Array) -> Array:
        scores = self.matrix.design.scores(parameters)
        return scores if self.offset is None else np.add(scores, self.offset, out=scores)

    def slopes(self, parameters: Array) -> Array:
        """Those of the cost in each score."""
        return self._derivatives(self.scores(parameters), 1)[1][0]

    def cost(self, parameters: Array, wants_gradient: bool) -> tuple[float, Array]:
        kernels = [part._kernel for part in self._parts]
        share = self.factor / len(kernels)
        try:
            return self.matrix.design.cost(
                kernels, self.y, self.weight, self.offset, share, parameters, wants_gradient
            )
        except core.InvalidInput:
            raise ScoresOverflow(
                "the scores X @ w overflow, or X or y has changed since the objective was made"
            ) from None

    def whole_cost(self, parameters: Array) -> tuple[float, Array]:
        """With the gradient in the columns outside the working set too."""
        cost, (slopes,) = self._derivatives(self.scores(parameters), 1)
        return cost, self.whole.design.transposed_product(slopes)

    def costs(self, models: Array) -> Array:
        """Of several models' parameters, in few reads of X."""
        rows, found = self.matrix.rows, []
        step = 1 + (1 << 22) // (rows * self.outputs)
        for first in range(0, len(models), step):
            parameters = models[first : first + step].reshape(-1, models.shape[-1])
            for scores in self.matrix.design.scores(parameters).reshape(-1, self.outputs, rows):
                z = scores if self.offset is None else scores + self.offset
                z, y = z.T if self.outputs > 1 else z[0], Input("y", self.y)
                found.append(self.loss._evaluate(0, y, z, self.weight, "sum", None))
        return np.asarray(np.array(found) * (self.factor / len(self._parts)))

    def _find_moments(self) -> tuple[Array, Array]:
        centre = self.matrix.row(0 if self.weight is None else int(self.weight.argmax()))
        return centre, self.matrix.moments(self.weight, centre)

    def moments(self) -> Moments:
        centre, sums = self._moments or self._find_moments()
        with np.errstate(all="ignore"):
            shift, square = sums[:, :-1] / (sums[0, -1] or 1)
            variance = np.maximum(square - shift * shift, 0)
        return Moments(float(self.mass()), centre + shift, variance)

    def summary(self) -> Summary:
        traits, matrix, shares = self.loss._traits, self.matrix, self.shares()
        target = 0.0
        offset: Any = 0.0
        if traits.is_redescending:
            # One outlier can take the mean to where such a loss has hardly any slope.
            target = quantile(self.net_targets(), self.weight, 0.5) * float(self.mass())
        elif traits.is_of_residuals:
            net = self.net_targets()
            target = float((_fenced(net, shares) if traits.has_bounded_pull else net) @ shares)
        elif traits.family.kind == "log mean":
            # The best constant is the logarithm of one of these sums over the other.
            power, shifts = (
                self.loss._curvature().number,
                0 if self.offset is None else self.offset[0],
            )
            target = float((self.targets() * np.exp((1 - power) * shifts)) @ shares)
            offset = (np.exp((2 - power) * shifts) * shares).sum()
        elif self.offset is not None:
            offset = self.offset @ shares
        least, largest = shares.min(initial=1, where=shares > 0), shares.max()
        sizes = matrix.rows, matrix.entries, matrix.is_dense, self.offset is not None
        return Summary(self.moments(), least, largest, *sizes, target, offset)

    def _derivatives(self, scores: Array, order: int = 2) -> tuple[float, list[Array]]:
        """The cost, and its derivatives with a run of rows for each output."""
        z = scores.T if self.outputs > 1 else scores[0]
        y = Input("y", self.y)
        value, *derivatives = self.loss._evaluate(order, y, z, self.weight, "sum", None)
        share = self.factor / len(self._parts)
        for derivative in derivatives:
            derivative *= share
        return value * share, [np.ascontiguousarray(x.T).reshape(scores.shape) for x in derivatives]

    def at_constant(self, constants: Array) -> tuple[float, float, float]:
        """For a model of intercepts alone: the mean loss, squared slope and damped curvature."""
        scores = np.broadcast_to(constants[:, None], (self.outputs, self.matrix.rows))
        scores = scores if self.offset is None else scores + self.offset
        mean, (slopes, bends) = self._derivatives(scores)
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
        scores = self.scores(parameters)
        if self.loss._traits.link is SOFTMAX:
            chances = self.loss.inverse_link(scores.T).T
            shares = self.factor if self.weight is None else self.shares()
            chances *= shares * target_mass(self.loss, self.y, self.weight)
            return Curvature(self.matrix, np.ascontiguousarray(chances), True)
        _, (slopes, bends) = self._derivatives(scores)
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


def _fenced(values: Array, shares: Array) -> Array:
    """Within ten times their middle half's range of it."""
    step = 1 + len(values) // 256
    sample = np.sort(values[::step][shares[::step] > 0])
    low, high = sample[[len(sample) // 4, 3 * len(sample) // 4]] if len(sample) else (0, 0)
    return values.clip(11 * low - 10 * high, 11 * high - 10 * low) if high > low else values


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
