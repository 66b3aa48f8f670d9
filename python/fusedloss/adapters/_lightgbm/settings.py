"""LightGBM's parameters: their many names, and those we refuse."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from fusedloss.adapters._boosting.choice import refuse
from fusedloss.adapters._boosting.engines import Units
from fusedloss.adapters._lightgbm import lightgbm

_WEIGHTS = "give weights to the Dataset"
_ALONE = "each machine would see its own rows alone"
# With their defaults, which are accepted.
_NEVER = {
    "objective": (None, "the loss is the objective"),
    "scale_pos_weight": (1, _WEIGHTS),
    "is_unbalance": (0, _WEIGHTS),
    "sigmoid": (1, "it would change the link of the loss"),
    "reg_sqrt": (0, "it would change the loss, so take the root of the targets"),
    "poisson_max_delta_step": (0.7, "only LightGBM's own objective reads it"),
    "num_machines": (1, _ALONE),
    "machines": (None, _ALONE),
    "machine_list_filename": (None, _ALONE),
}
_WORDS = {"true": 1, "+": 1, "false": 0, "-": 0}
UNIT_DEFAULTS = {"lambda_l1": 0, "min_gain_to_split": 0, "cegb_tradeoff": 1}


@functools.cache
def _main_names() -> dict[str, tuple[str, int]]:
    """Each name's main one, and its rank: the main name wins, and then the shortest."""
    aliases = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    return {x: (main, k) for main, names in aliases.items() for k, x in enumerate(names)}


def read_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """By their main names."""
    named = [(_main_names().get(x, (x, 0)), value) for x, value in params.items()]
    ranked = sorted(named, key=lambda item: -item[0][1])
    return {main: value for (main, _), value in ranked if value is not None}


def number(params: dict[str, Any], name: str, default: float) -> float:
    """LightGBM reads the text of each value."""
    text = str(params.get(name, default)).lower()
    return float(_WORDS.get(text, text))


def words(params: dict[str, Any], name: str) -> list[str]:
    value = params.get(name, "")
    items = value if isinstance(value, list | tuple | set | np.ndarray) else [value]
    return [word for item in items for word in str(item).lower().split(",") if word]


def named_metrics(params: dict[str, Any]) -> list[str]:
    return [x for x in words(params, "metric") if x not in ("none", "null", "custom", "na")]


def is_dart(params: dict[str, Any]) -> bool:
    return words(params, "boosting") == ["dart"]


def is_forest(params: dict[str, Any]) -> bool:
    return words(params, "boosting") in (["rf"], ["random_forest"])


def check(params: dict[str, Any], objective: str) -> None:
    """`objective` is the built-in one that trains, or ""."""
    for name, (default, reason) in _NEVER.items():
        if name in params and (default is None or number(params, name, default) != default):
            refuse(name, reason)
    for name in "pos_bagging_fraction", "neg_bagging_fraction":
        if objective != "binary" and number(params, name, 1) != 1:
            refuse(name, "only LightGBM's binary objective reads it, which does not serve here")
    if not objective and is_forest(params):
        refuse("boosting to rf", "a random forest takes only LightGBM's own objectives")
    if not objective and number(params, "bagging_by_query", 0):
        refuse("bagging_by_query", "LightGBM does it only for its own objectives")


def unit_factors(units: Units) -> dict[str, float]:
    return {
        "lambda_l1": units.gradient,
        "min_gain_to_split": units.gain,
        "cegb_tradeoff": units.gain,
    }
