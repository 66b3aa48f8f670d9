"""`evaluate`: any number of models and losses, by group, in one read. Pickles name this module."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss._native.call import Fused
from fusedloss.evaluation._job import Job, weigher_of
from fusedloss.evaluation._request import Request
from fusedloss.evaluation._statistics import Statistics
from fusedloss.evaluation.entries import Losses, Missing
from fusedloss.evaluation.report import Report


def evaluate(
    y_true: ArrayLike,
    y_pred: Any,
    losses: Losses,
    sample_weight: ArrayLike | None = None,
    by: Any = None,
    missing: Missing = "raise",
) -> Report:
    """The mean and standard error of each loss, for each model, in each group.

    y_pred
        One array, or a mapping or data frame of models. For a multiclass loss or several quantile
        levels, each model has a column for each class or level, and a frame is one model.
    losses
        A loss, its name, or a list of them.
    by
        A column of group keys, or a list, mapping or data frame of them.
    missing
        "omit" leaves out the rows whose target is missing, and counts them. A missing prediction
        in a row that counts always raises.
    """
    request = Request(y_true, y_pred, losses, sample_weight, missing, by)
    job = Job(request)
    entries = [entry for _, some in request.losses for entry in some]
    members: dict[Fused | None, list[int]] = {}
    for k, entry in enumerate(entries):
        members.setdefault(weigher_of(entry.loss), []).append(k)
    terms = [job.terms(model) for model in request.models.values()]
    cohorts = [
        (weigher, [[own[k]] for own in terms for k in some]) for weigher, some in members.items()
    ]
    groups, (omitted, *arrays) = job.run(cohorts, [])

    by_cohort, by_measure = arrays[:3], arrays[3:]
    if len(members) > 1:
        place = [
            (c, m, k)
            for c, some in enumerate(members.values())
            for m in range(len(terms))
            for k in some
        ]
        cohort, model, entry_index = np.array(place).T
        order = np.lexsort((entry_index, model))
        by_cohort = [array[cohort[order[: len(entries)]]] for array in by_cohort]
        by_measure = [array[order] for array in by_measure]
    by_measure = [array.reshape(len(terms), len(entries), groups.size) for array in by_measure]
    return Report(
        list(request.models),
        entries,
        groups,
        Statistics(omitted, *by_cohort, *by_measure),
    )
