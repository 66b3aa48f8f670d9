"""Lays a request out as the kernel takes it, and runs it."""

from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.arrays import Input
from fusedloss._inputs.keys import Key, levels_of, with_keys
from fusedloss._native import core
from fusedloss._native.call import Fused
from fusedloss.evaluation._request import Model, Request
from fusedloss.evaluation.groups import Groups, most_slots, read_keys, within_slots

# The index of an array of predictions, the kernel of a loss, and a coefficient.
Term = tuple[int, Any, float]
# A measure is a sum of terms. A cohort has the measures that share a loss's own row weights.
Cohort = tuple[Fused | None, list[list[Term]]]


def weigher_of(loss: Fused) -> Fused | None:
    form = loss._traits.classes
    return loss if form and form.unweighted else None


class Job:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._arrays: list[Input] = []
        # For each entry: its loss's kernel, and its level's column or None.
        self._entries = [
            (
                (entry.loss._averaged if weigher_of(entry.loss) else entry.loss)._kernel,
                k if loss._traits.levels else None,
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

    def run(self, cohorts: list[Cohort], baseline: list[Term]) -> tuple[Groups, list[Array]]:
        """The groups that have rows, and the arrays of `Statistics`."""
        request = self._request
        kernels = [
            (weigher._kernel if weigher else None, measures) for weigher, measures in cohorts
        ]
        most = most_slots(request.rows, sum(len(measures) for _, measures in cohorts))

        def evaluate(*given: Key) -> tuple[Groups, list[Array]]:
            keys = within_slots(list(given), most)
            slots, *arrays = core.evaluate(
                request.y, request.weight, self._arrays, kernels, baseline, keys, request.omits
            )
            return Groups(
                tuple(name for name, _ in request.by), tuple(levels_of(keys, slots))
            ), arrays

        try:
            return with_keys(evaluate, *read_keys(request.by, request.rows, most))[0]
        except core.InvalidInput:
            pass
        request.explain()
