"""Reads a Dataset's labels, weights and offsets, whether or not it has been built."""

import copy
from typing import Any, NamedTuple, NoReturn

import numpy as np

from fusedloss._inputs import Array

_FIELDS = ("label", "weight", "init_score")
# LightGBM checks these against each other, and the objective is not known yet.
_OF_THE_OBJECTIVE = ("metric", "num_class")


class Fields(NamedTuple):
    y: Array
    weight: Array | None
    offset: Array | None


def fields_of(data: Any) -> Fields:
    """Of one that is built."""
    return Fields(*map(data.get_field, _FIELDS))


def early_fields_of(data: Any, params: dict[str, Any], is_continued: bool) -> Fields:
    """Building a Dataset fixes its bins, so that is left to `lightgbm.train` where it can be."""
    if data._handle is not None:
        fields = _copied(fields_of(data))
        return fields if data._predictor is None else fields._replace(offset=None)
    if data.used_indices is not None:
        whole = fields_of(data.reference.construct())  # as building the subset would
        return _copied(whole, data.used_indices)
    if data.label is None:
        # A file. LightGBM reads it again for an earlier model or forced bins, so it must stay.
        own = copy.copy(data) if is_continued or "forcedbins_filename" in params else data
        given = {name: x for name, x in params.items() if name not in _OF_THE_OBJECTIVE}
        own.params = (own.params or {}) | given
        return _copied(fields_of(own.construct()))
    y, weight, offset = (
        None if x is None else np.array(x, float) for x in (getattr(data, x) for x in _FIELDS)
    )
    assert y is not None
    if offset is not None:
        offset = offset.reshape(len(y), -1, order="F") if offset.size > len(y) else offset.ravel()
    return Fields(y[:, 0] if y.shape[1:] == (1,) else y, weight, offset)


def refuse_offsets() -> NoReturn:
    raise ValueError(
        "with init_model, a Dataset cannot have an init_score, which LightGBM would drop. Add the "
        "earlier model's scores to it, and train a second model"
    )


def spare_copy(data: Any, copies: dict[Any, Any]) -> Any:
    """LightGBM writes an earlier model's scores into a Dataset, so it is given one of its own.

    `copies` has those made so far. Where the rows are gone, LightGBM raises before it writes.
    """
    if data not in copies:
        source = data
        while source.used_indices is not None:
            source = source.reference
        if source.data is None:
            return data
        own = copies[data] = copy.copy(data)
        own._handle, own._predictor, own.params = None, None, dict(data.params or {})
        own.init_score = data.init_score if data._predictor is None else None
        own.reference = data.reference and spare_copy(data.reference, copies)
    return copies[data]


def _copied(fields: Fields, rows: Any = ...) -> Fields:
    """LightGBM lends its own memory, which it frees if it builds the Dataset again."""
    return Fields(*(x if x is None else x[rows].copy() for x in fields))  # type: ignore[arg-type]
