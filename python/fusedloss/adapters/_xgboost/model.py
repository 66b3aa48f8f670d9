"""Makes the Booster that predicts raw scores, from the one that XGBoost has grown."""

import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss.adapters._xgboost import xgboost

_TREE_ARRAYS = {"left_children": "l", "split_conditions": "d", "loss_changes": "d"}


def _tree_arrays(model: bytearray, name: str) -> list[Array]:
    """Views of one array of each tree. UBJSON has a type, a count and then big-endian items."""
    kind = _TREE_ARRAYS[name]
    heads = re.finditer(re.escape(f"{name}[${kind}#L".encode()), model)
    return [
        np.frombuffer(model, ">i4" if kind == "l" else ">f4", count, start + 8)
        for start in (head.end() for head in heads)
        for count in [int.from_bytes(model[start : start + 8], "big")]
    ]


def edit_trees(
    model: bytearray, trees: range, leaves: Callable[[int, Array], Array], gain_unit: float
) -> None:
    """In place, since parsing the model as JSON would take as long as training on small data."""
    children, values, gains = (_tree_arrays(model, name) for name in _TREE_ARRAYS)
    if not len(children) == len(values) == len(gains) == trees.stop:
        raise RuntimeError(f"XGBoost {xgboost.__version__} saves its trees in an unknown form")
    for tree in trees:
        is_leaf = children[tree] < 0
        values[tree][is_leaf] = leaves(tree, values[tree][is_leaf])
        if gain_unit != 1:
            gains[tree][:] = gains[tree].astype(float) / gain_unit


def drop_metrics(booster: Any, config: str) -> None:
    """Loads the configuration without its metrics, which would be given the wrong scores."""
    parsed = json.loads(config)
    parsed["learner"]["metrics"] = []
    booster.load_config(json.dumps(parsed))


def rebuilt(live: Any, model: bytearray, params: dict[str, Any]) -> Any:
    booster = xgboost.Booster(model_file=model)
    drop_metrics(booster, live.save_config())
    booster.set_param({"objective": "reg:squarederror", **params})  # whose link is the identity
    return booster
