"""Piecewise linear losses as the largest of a few linear pieces, and a barrier on those pieces.

Arrays have a run of rows for each piece. A row's loss t exceeds each piece by a slack, and has a
dual for each, which add up to 1. On the central path, share x dual x slack is the same everywhere.
"""

import copy
from typing import NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._native.call import Fused


class ScalarPieces(NamedTuple):
    """slope z + offset, for one score z."""

    slopes: Array
    offsets: Array

    def change(self, scores: Array) -> Array:
        return self.slopes * scores

    def gradient(self, duals: Array) -> Array:
        return (self.slopes * duals).sum(axis=0, keepdims=True)  # type: ignore[no-any-return]

    def curvature(self, stiffness: Array, fractions: Array) -> Array:
        pairs = [(j, k) for j in range(len(stiffness)) for k in range(j)]
        terms = (
            stiffness[j] * fractions[k] * (self.slopes[j] - self.slopes[k]) ** 2 for j, k in pairs
        )
        return np.atleast_2d(sum(terms))


class ClassPieces(NamedTuple):
    """For each class, its score less the true class's, plus 1 if it is another."""

    one_hot: Array
    offsets: Array

    def change(self, scores: Array) -> Array:
        return scores - (self.one_hot * scores).sum(axis=0)  # type: ignore[no-any-return]

    def gradient(self, duals: Array) -> Array:
        return duals - self.one_hot * duals.sum(axis=0)  # type: ignore[no-any-return]

    def curvature(self, stiffness: Array, fractions: Array) -> Array:
        return stiffness


Pieces = ScalarPieces | ClassPieces


def pieces_of(loss: Fused, y: Array, outputs: int) -> Pieces:
    assert loss._traits.pieces
    if loss._traits.classes:
        one_hot = np.array(
            y.T if y.ndim > 1 else np.arange(outputs)[:, None] == y, float, order="C"
        )
        return ClassPieces(one_hot, 1 - one_hot)
    slopes, offsets = (np.array(x, float)[:, None] for x in loss._traits.pieces)
    if loss._traits.has_labels:
        return ScalarPieces(slopes * np.where(y > 0, 1.0, -1.0), offsets)
    return ScalarPieces(slopes, offsets - slopes * y)


class Reach(NamedTuple):
    """The inverses of a direction's longest primal and dual steps, and the terms of its gap."""

    primal: float
    dual: float
    gap_terms: Array  # to be multiplied by (1, primal step) and (1, dual step)


class Barrier:
    """One iterate, which its methods leave unchanged. `unit` is the largest share of any row."""

    def __init__(
        self, pieces: Pieces, scores: Array, shares: Array, unit: float, margin: float
    ) -> None:
        self.pieces, self.shares = pieces, shares
        self._lightness = unit / np.maximum(shares, 1e-9 * unit)
        values = pieces.change(scores) + pieces.offsets
        slacks = values.max(axis=0) - values + margin * self._lightness
        self._place(slacks, 1 / slacks / (1 / slacks).sum(axis=0))

    def _place(self, slacks: Array, duals: Array) -> None:
        self.slacks, self.duals = slacks, duals
        self._stiffness = duals / slacks
        self._softness = 1 / self._stiffness.sum(axis=0)
        self._fractions = self._stiffness * self._softness
        self._aim: Array | None = None

    def gap(self) -> tuple[float, float]:
        """The duality gap, and what it would be at a central point of 1."""
        return self._weighted(self.duals, self.slacks), len(self.duals) * float(
            self.shares @ self._lightness
        )

    def offset(self) -> tuple[float, float]:
        """The Lagrangian where all scores are 0, and the size of its terms."""
        offsets = np.broadcast_to(self.pieces.offsets, self.duals.shape)
        return self._weighted(self.duals, offsets), self._weighted(self.duals, np.abs(offsets))

    def _weighted(self, a: Array, b: Array) -> float:
        return float(np.einsum("ji,ji,i", a, b, self.shares))

    def slopes(self) -> Array:
        return self.pieces.gradient(self.duals) * self.shares

    def curvature(self) -> Array:
        return self.pieces.curvature(self._stiffness, self._fractions) * self.shares

    def aimed_slopes(self) -> Array:
        """The slopes after a step in which the scores stay as they are."""
        aim = self._aim
        duals = self._fractions if aim is None else aim - self._fractions * (aim.sum(axis=0) - 1)
        return self.pieces.gradient(duals) * self.shares

    def directed(self, scores: Array) -> "Barrier":
        """With the direction that goes with this change in the scores."""
        lead = self.pieces.change(scores)
        # Twice, since the stiffest piece would magnify what rounding leaves of the mean.
        for _ in range(2):
            lead -= (self._fractions * lead).sum(axis=0)
        barrier, aim = copy.copy(self), self._aim
        barrier._slack_step = (-1 if aim is None else aim.sum(axis=0) - 1) * self._softness - lead
        barrier._dual_step = -self._stiffness * barrier._slack_step - self.duals
        if aim is not None:
            barrier._dual_step += aim
        return barrier

    _slack_step: Array
    _dual_step: Array

    def reach(self) -> Reach:
        slacks, duals = (self.slacks, self._slack_step), (self.duals, self._dual_step)
        primal, dual = (-float((step / now).min(initial=0)) for now, step in (slacks, duals))
        terms = [[self._weighted(a, b) if self._aim is None else 0 for b in duals] for a in slacks]
        return Reach(primal, dual, np.array(terms))

    def aimed(self, centre: float, trust: float) -> "Barrier":
        """At a point of the central path, allowing for the bend that the last direction showed."""
        barrier = copy.copy(self)
        barrier._aim = (
            centre * self._lightness - trust * self._slack_step * self._dual_step
        ) / self.slacks
        return barrier

    def moved(self, primal: float, dual: float) -> "Barrier":
        barrier = copy.copy(self)
        barrier._place(self.slacks + primal * self._slack_step, self.duals + dual * self._dual_step)
        return barrier
