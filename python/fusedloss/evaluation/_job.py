"""Lays a request out as the kernel takes it, and runs it."""

import functools
from typing import Any

import numpy as np

from fusedloss import _core, losses
from fusedloss._definitions.base import Array, Loss
from fusedloss._fused import Fused
from fusedloss._inputs import Input
from fusedloss._names import as_fused
from fusedloss.evaluation._groups import Grouping
from fusedloss.evaluation._request import Model, Request, levels_of

# The index of an array of predictions, the kernel of a loss, and a coefficient.
Term = tuple[int, Any, float]
# A measure is a sum of terms. A cohort has the measures that share a loss's own row weights.
Cohort = tuple[Fused | None, list[list[Term]]]


def weigher_of(loss: Loss) -> Fused | None:
    has_weights = isinstance(loss, losses.SoftmaxCrossEntropy) and (
        loss.class_weight or loss.ignore_index is not None
    )
    return as_fused(loss) if has_weights else None


@functools.lru_cache(256)
def _without_weights(loss: losses.SoftmaxCrossEntropy) -> Fused:
    return losses.SoftmaxCrossEntropy(loss.label_smoothing)


class Job:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._arrays: list[Input] = []
        # For each entry: its loss's kernel, and its level's column or None.
        self._entries = [
            (
                (
                    _without_weights(entry.loss) if weigher_of(entry.loss) else as_fused(entry.loss)
                )._kernel,
                k if levels_of(loss) else None,
            )
            for loss, entries in request.losses
            for k, entry in enumerate(entries)
        ]

    def terms(self, model: Model) -> list[Term]:
        """One for each entry of the report."""
        first, terms = len(self._arrays), []
        if isinstance(model, list):
            self._arrays += model
            return [(first + (k or 0), kernel, 1.0) for kernel, k in self._entries]
        self._arrays.append(model)
        for kernel, k in self._entries:
            if k is not None:
                self._arrays.append(model.part(np.s_[:, k]))
            terms.append((first if k is None else len(self._arrays) - 1, kernel, 1.0))
        return terms

    def run(self, cohorts: list[Cohort], grouping: Grouping, baseline: list[Term]) -> list[Array]:
        """The slots that have rows, followed by the arrays of `Statistics`."""
        request = self._request
        kernels = [
            (weigher._kernel if weigher else None, measures) for weigher, measures in cohorts
        ]
        try:
            while not (
                arrays := _core.evaluate(
                    request.y,
                    request.weight,
                    self._arrays,
                    kernels,
                    baseline,
                    grouping.keys,
                    request.omits,
                )
            ):
                grouping.settle()
        except _core.InvalidInput:
            arrays = None
        return arrays or request.explain()
