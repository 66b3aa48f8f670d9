"""The two ways in which our gradients drive a host, where it has no objective of its own to use.

In both, the host only grows trees. The scores that count are kept here, and its model is put right
afterwards, so the user's data is never changed.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._loss.traits import Smoothness
from fusedloss._native import core
from fusedloss._native.call import Fused
from fusedloss.adapters._boosting import curvature
from fusedloss.adapters._boosting.targets import counted_sample, typical_size

# XGBoost keeps a split's gain, a squared sum of gradients, in float32.
_LARGEST_GRADIENT = 2.0**44
# See `Marking` in csrc/boosting/refit.hpp. By the size of the host's scores, whose rounding it has
# to show through, as it does through that of a float32 gradient.
_MARKING_SHARES = {4: 2.0**-7, 8: 2.0**-19}


class Origin(NamedTuple):
    """The host's scores of a data set before the first round, and what each output lacks there."""

    host_scores: Array
    shift: Array


class Units(NamedTuple):
    """The factors on the gradient and the curvature that a host is given."""

    gradient: float = 1.0
    curvature: float = 1.0

    @property
    def gain(self) -> float:
        return self.gradient**2 / self.curvature


def needs_refit(loss: Fused) -> bool:
    """Whether it is a loss of residuals whose Newton step need not reach a leaf's best constant."""
    return loss._traits.is_of_residuals and loss._traits.smoothness is not Smoothness.QUADRATIC


class Newton:
    """Leaves are the host's own Newton steps. The first origin is that of the training set."""

    has_moved = True

    def __init__(
        self,
        loss: Fused,
        y: Array,
        weight: Array | None,
        origins: Sequence[Origin],
        habits: curvature.Habits,
        heaviness: float = 1.0,
    ) -> None:
        self.units, self.is_behind, self.least_gain = Units(heaviness, heaviness), False, 0.0
        if heaviness != 1:
            weight = np.full(len(y), heaviness) * (1 if weight is None else weight)
        self._loss, self._y, self._weight, self._habits = loss, y, weight, habits
        self._shifts = [origin.shift for origin in origins]

    def derivatives(self, host_scores: Array, rate: float) -> tuple[Array, Array]:
        scores = self.scores(0, host_scores)
        return curvature.derivatives(self._loss, self._y, scores, self._weight, self._habits)

    def scores(self, which: int, host_scores: Array) -> Array:
        return np.add(host_scores, self._shifts[which], dtype=float)

    def catch_up(self, host_scores: Array, trees: int) -> None:
        """It is never behind."""

    def leaves(self, tree: int, grown: Array) -> Array:
        return grown


def _columns(scores: Array) -> Array:
    return scores.reshape(len(scores), -1).T


def _reach_of(loss: Fused) -> float:
    return loss._well_width if loss._traits.is_redescending else math.inf


def rows_of(loss: Fused, residuals: Array, weight: Array | None) -> tuple[Any, ...]:
    """See `Residuals` in csrc/boosting/refit.hpp."""
    return loss._kernel, _reach_of(loss), residuals, weight


def typical_residual(residuals: Array, weight: Array | None) -> float:
    return typical_size(counted_sample(weight, residuals)[0]) or 1.0


def doubted_step(loss: Fused, typical: float) -> float:
    """A loss that grows as a square asks for outliers to be followed."""
    return typical if loss._traits.has_bounded_pull else math.inf


class _Followed:
    """A data set's scores by output, beside the host's as last seen."""

    def __init__(self, origin: Origin) -> None:
        self.shape, self.rounds = origin.host_scores.shape, 0
        self.seen = np.array(_columns(origin.host_scores), float, order="C")
        self.scores = self.seen + origin.shift[:, None]


class Refit:
    """Friedman's method. See csrc/boosting/refit.hpp.

    After each round it must catch up on the training set, and be asked for every other's scores.
    """

    def __init__(
        self,
        loss: Fused,
        y: Array,
        weight: Array | None,
        origins: Sequence[Origin],
        keeps_order: bool,
    ) -> None:
        self._sets, self._y = list(map(_Followed, origins)), _columns(y)
        self._residuals = self._sets[0].scores
        self._residuals -= self._y
        each = loss._traits.levels or [loss] * len(self._residuals)
        weight = None if weight is None else np.array(weight, float)
        self._rows = [
            rows_of(own, residuals, weight)
            for own, residuals in zip(each, self._residuals, strict=True)
        ]
        self._gradient = np.empty(self._residuals.shape, np.float32)
        self._typical = typical_residual(self._residuals.T, weight)
        pulls = np.array([_pulls(own, self._typical) for own in each])
        # Only a share p of the rows pull hard, so each tells as little as a label that rare does.
        shares = pulls[:, 0] / pulls.sum(axis=1)
        self._worth = 4 * shares * (1 - shares)
        self._curvature = np.empty_like(self._gradient)
        self._curvature[:] = self._worth[:, None] * (1 if weight is None else weight)
        self._doubted = doubted_step(loss, self._typical)
        size = _size_of_gradient(loss, origins)
        pull = pulls.max()
        self.units = Units(16.0 ** round(math.log(size / pull, 16)))
        self._grains = np.spacing(np.abs(origins[0].shift).astype(origins[0].host_scores.dtype))
        self._marking = _MARKING_SHARES[origins[0].host_scores.itemsize]
        # A split that gains less may owe it all to the marking.
        mark = self._marking * pull * self.units.gradient
        self.least_gain = 4 * float((self._curvature.sum(axis=1) / self._worth**2).max()) * mark**2
        self._keeps_order, self._rate, self.is_behind = keeps_order, 0.0, False
        self._last: list[tuple[Array, Array]] = []
        self._refits: dict[int, tuple[Array, Array]] = {}

    def derivatives(self, host_scores: Array, rate: float) -> tuple[Array, Array]:
        for rows, gradient in zip(self._rows, self._gradient, strict=True):
            core.growth_gradient(rows, self._typical, self._marking, self.units.gradient, gradient)
        self._rate, self.is_behind = rate, True
        return self._shaped(0, self._gradient), self._shaped(0, self._curvature)

    def catch_up(self, host_scores: Array, trees: int) -> None:
        """`trees` counts the host's, which end with one for each output."""
        training = self._sets[0]
        now = _columns(host_scores)
        self._last = []
        for k, rows in enumerate(self._rows):
            pace = self.units.gradient / self._worth[k], self._rate, self._doubted, self._grains[k]
            self._last.append(
                core.refit_tree(rows, now[k], training.seen[k], *pace, self._keeps_order)
            )
        # Only a trusted leaf goes further, and it shows that the data has features of that size.
        longest = max(np.abs(steps).max() for _, steps in self._last)
        self._doubted = max(self._doubted, longest / max(self._rate, 1.0))
        training.rounds, self.is_behind = training.rounds + 1, False
        # LightGBM discards a round that has no split, and its steps are 0.
        if any(steps.any() for _, steps in self._last):
            self._refits.update(enumerate(self._last, trees - len(self._last)))

    @property
    def has_moved(self) -> bool:
        return bool(self._refits)

    def scores(self, which: int, host_scores: Array) -> Array:
        if which == 0:
            return self._shaped(0, self._residuals + self._y)
        own = self._sets[which]
        if own.rounds < self._sets[0].rounds:
            own.rounds += 1
            outputs = zip(_columns(host_scores), own.seen, self._last, own.scores, strict=True)
            for now, seen, refit, scores in outputs:
                core.follow_tree(now, seen, *refit, scores)
        return self._shaped(which, own.scores.copy())

    def leaves(self, tree: int, grown: Array) -> Array:
        """The values of a new tree's leaves, from those that the host gave them."""
        edges, steps = self._refits.get(tree, (np.empty(0), np.zeros(1)))
        return steps[edges.searchsorted(grown)]

    def _shaped(self, which: int, by_output: Array) -> Array:
        return by_output[0] if len(self._sets[which].shape) == 1 else by_output.T


def _pulls(loss: Fused, residual: float) -> Array:
    """The sizes of the gradient on either side, or 1 if the loss is flat there."""
    cut = min(residual, _reach_of(loss))
    sizes: Array = np.abs(loss.value_and_grad([0, 0], [cut, -cut], reduction="sum")[1])
    return sizes if sizes.all() else np.ones(2)


def _size_of_gradient(loss: Fused, origins: Sequence[Origin]) -> float:
    """A typical one is made 1, or enough that the rounding of the host's scores hides no leaf."""
    rounding = max(
        float(np.abs(scores).max(initial=0)) * float(np.finfo(scores.dtype).eps)
        for scores, _ in origins
    )
    roundings = 2**16 / _MARKING_SHARES[origins[0].host_scores.itemsize]
    if not (size := max(1.0, rounding * roundings)) < _LARGEST_GRADIENT:
        raise ValueError(
            f"the offsets are too large for the host to add {loss!r}'s trees to: subtract them "
            "from the targets instead"
        )
    return size


Engine = Newton | Refit


def in_units(values: dict[str, Any], factors: dict[str, float]) -> dict[str, Any]:
    """Regularisers are compared with sums of gradient or curvature, so they scale with them."""
    return {name: float(values[name]) * x for name, x in factors.items() if name in values}
