"""`compare`: paired differences between models. Pickles name this module."""

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss import _extras
from fusedloss._inputs import Array
from fusedloss._inputs.domains import LEVEL
from fusedloss._loss.base import Loss
from fusedloss._names import as_fused
from fusedloss.evaluation import text
from fusedloss.evaluation._job import Job, weigher_of
from fusedloss.evaluation._request import Request
from fusedloss.evaluation._statistics import Statistics, standard_error
from fusedloss.evaluation._student import critical_value
from fusedloss.evaluation.entries import Missing


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Each model's cost minus the baseline's, which is among the models with a difference of 0.

    The intervals from `low` to `high` all hold at once with probability `confidence`.
    """

    models: list[Any]
    baseline: Any
    difference: Array
    stderr: Array
    low: Array
    high: Array
    confidence: float

    def to_pandas(self) -> Any:
        return _extras.require("pandas", "pandas").DataFrame(self._columns())

    def __repr__(self) -> str:
        note = f"[model minus {self.baseline!r}, simultaneous {100 * self.confidence:g}% intervals]"
        return "\n".join([*text.table_lines(self._columns(), 1), note])

    def _columns(self) -> text.Columns:
        numbers = {
            name: getattr(self, name).tolist() for name in ("difference", "stderr", "low", "high")
        }
        return {"model": self.models, **numbers}


def compare(
    y_true: ArrayLike,
    predictions: Any,
    loss: Loss | str,
    baseline: Any = None,
    confidence: float = 0.95,
    *,
    sample_weight: ArrayLike | None = None,
    missing: Missing = "raise",
) -> Comparison:
    """How much worse than a baseline each model is, from their losses on the same rows.

    `predictions` is a mapping or data frame of models, and `baseline` the name of one. By default
    it is the best, and the intervals then allow for its having been picked on the same data.
    """
    confidence, fused = LEVEL.parameter("confidence", confidence), as_fused(loss)
    request = Request(y_true, predictions, fused, sample_weight, missing)
    models = list(request.models)
    if len(models) < 2:
        raise ValueError("predictions must be a mapping or data frame of at least two models")
    if baseline is not None and baseline not in models:
        raise ValueError(
            f"unknown baseline {baseline!r}; the models are: {', '.join(map(repr, models))}"
        )
    function = fused._traits.of_mean
    job, weigher, costs = Job(request), weigher_of(fused), [0.0] * len(models)
    measures = [job.terms(model) for model in request.models.values()]
    if (levels := len(measures[0])) > 1:
        measures = [[(index, kernel, 1 / levels) for index, kernel, _ in own] for own in measures]
    if baseline is None or function:
        costs = Statistics(*job.run([(weigher, measures)], [])[1]).mean.ravel().tolist()
    base = costs.index(min(costs)) if baseline is None else models.index(baseline)
    if function:  # by the delta method, a row moves the cost by its loss times the slope
        pairs = zip(measures, costs, strict=True)
        measures = [
            [(own[0][0], function.inner._kernel, function.slope(cost))] for own, cost in pairs
        ]
    subtracted = measures.pop(base)
    paired = Statistics(*job.run([(weigher, measures)], subtracted)[1])
    if paired.count.item() < 2:
        raise ValueError(
            f"a comparison needs at least two rows that count, but has {paired.count.item()}"
        )

    def with_baseline(others: Array) -> Array:
        values = others.ravel().tolist()
        return np.array([*values[:base], 0.0, *values[base:]])

    difference = np.array(costs) - costs[base] if function else with_baseline(paired.mean)
    stderr = with_baseline(standard_error(paired, [subtracted[0][1]]))
    # Bonferroni's bound. Any model could have come out best, so then every pair counts.
    intervals = math.comb(len(models), 2) if baseline is None else len(models) - 1
    effective_rows = round(paired.concentration.item() ** -2, 6)
    reach = critical_value((1 - confidence) / intervals, max(effective_rows - 1, 1)) * stderr
    return Comparison(
        models, models[base], difference, stderr, difference - reach, difference + reach, confidence
    )
