"""XGBoost's parameters: those given, those of a model that is continued, and those we refuse."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss.adapters._boosting.choice import refuse
from fusedloss.adapters._boosting.engines import Units

_ALIASES = {
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "alpha": "reg_alpha",
    "gamma": "min_split_loss",
}
# The objectives that store their base score as a probability or a mean.
_LOGISTIC = ("binary:logistic", "reg:logistic")
_LOGARITHMIC = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:aft", "survival:cox")


def read_params(params: Any) -> dict[str, Any]:
    """From a mapping, or pairs in which `eval_metric` may recur. That becomes a list."""
    pairs = list(params.items() if hasattr(params, "items") else params)
    read = {name: value for name, value in pairs if value is not None}
    named = [x for name, x in pairs if name == "eval_metric" and x is not None]
    read["eval_metric"] = [x for each in named for x in ([each] if isinstance(each, str) else each)]
    return read


def _flat(config: Any) -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        yield from _flat(value) if isinstance(value, dict) else [(name, value)]


def settings_of(booster: Any, params: dict[str, Any] | None = None) -> dict[str, Any]:
    """Those of a Booster or None, once `params` is set, by their long names."""
    own = {} if booster is None else dict(_flat(json.loads(booster.save_config())["learner"]))
    return own | {_ALIASES.get(name, name): x for name, x in sorted((params or {}).items())}


def check(settings: dict[str, Any], params: dict[str, Any]) -> None:
    if params.get("objective") is not None:
        refuse("objective", "the loss is the objective")
    if float(settings.get("scale_pos_weight", 1)) != 1:
        refuse(
            "scale_pos_weight", "give weights to the DMatrix, and set it to 1 if it is inherited"
        )


def outputs_of(settings: dict[str, Any]) -> int:
    return max(int(settings["num_class"]), int(settings["num_target"]))


def is_monotone(settings: dict[str, Any]) -> bool:
    constraints = settings.get("monotone_constraints", ())
    return "1" in str(list(constraints.values()) if isinstance(constraints, dict) else constraints)


def is_dropping(settings: dict[str, Any]) -> bool:
    """From XGBoost 3.3, these two make DART of any trees."""
    drops_one = str(settings.get("one_drop", 0)).lower() in ("1", "true")
    return settings.get("booster") == "dart" or drops_one or float(settings.get("rate_drop", 0)) > 0


def has_plain_trees(settings: dict[str, Any]) -> bool:
    """Whether a round adds one tree for each output, and touches no other."""
    return bool(
        settings.get("booster", "gbtree") == "gbtree"
        and not is_dropping(settings)
        and int(settings.get("num_parallel_tree", 1)) == 1
        and settings.get("multi_strategy") != "multi_output_tree"
        and settings.get("process_type") != "update"
    )


def unit_factors(units: Units) -> dict[str, float]:
    return {
        "reg_alpha": units.gradient,
        "min_split_loss": units.gain,
        "reg_lambda": units.curvature,
        "min_child_weight": units.curvature,
    }


def with_aliases(params: dict[str, Any]) -> dict[str, Any]:
    """XGBoost applies both names of a parameter if it has had both, in no promised order."""
    return params | {short: params[name] for short, name in _ALIASES.items() if name in params}


def numbers(value: Any) -> Array:
    """XGBoost takes a list as text, too."""
    text = value.replace("(", "[").replace(")", "]") if isinstance(value, str) else None
    return np.array(json.loads(text) if text else value, float).ravel()


def raw_base(settings: dict[str, Any]) -> Array:
    """A model's base score as a raw score, in XGBoost's own float32 arithmetic."""
    base = numbers(settings["base_score"]).astype(np.float32)
    if settings["objective"] in _LOGISTIC:
        base = -np.log(1 / base.clip(np.float32(1e-6), 1 - np.float32(1e-6)) - 1)
    elif settings["objective"] in _LOGARITHMIC:
        base = np.log(base)
    return base.astype(float)


def takes_linked_base(objective: str) -> bool:
    return objective in _LOGISTIC + _LOGARITHMIC
