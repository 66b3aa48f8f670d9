"""Makes the Booster that predicts raw scores, from the text of the one that LightGBM has grown."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss.adapters._lightgbm import lightgbm

_TREE, _END = "\nTree=", "\nend of trees\n"
_FIELDS = re.compile(r"\n(leaf_value|leaf_const|split_gain)=(.+)")


def edit_trees(
    text: str, first: int, leaves: Callable[[int, Array], Array], gain_unit: float
) -> str:
    """`leaves` maps the constants of each tree from the `first` on."""
    body, _, tail = text.rpartition(_END)
    head, *trees = body.split(_TREE)

    def edited(tree: int, field: re.Match[str]) -> str:
        if field[1] == "split_gain" and gain_unit == 1:
            return field[0]
        values = np.array(field[2].split(), float)
        new = values / gain_unit if field[1] == "split_gain" else leaves(tree, values)
        return f"\n{field[1]}={' '.join(map(repr, new.tolist()))}"

    for k in range(first, len(trees)):
        trees[k] = _FIELDS.sub(lambda field, k=k: edited(k, field), trees[k])  # type: ignore[misc]
    # The lengths of the trees' texts have changed, and LightGBM can read them without.
    return _TREE.join([re.sub(r"\ntree_sizes=.*", "", head), *trees]) + _END + tail


def rebuilt(live: Any, text: str, params: dict[str, Any]) -> Any:
    """Without an objective, so without a link. `params` replace those that trained it."""
    body, _, tail = text.rpartition(_END)
    for name, value in (params | {"objective": "custom"}).items():
        tail = re.sub(rf"\n\[{name}: .*", f"\n[{name}: {value}]", tail)
    head, cut, trees = body.partition(_TREE)
    booster = lightgbm.Booster(
        model_str=re.sub(r"\nobjective=.*", "", head) + cut + trees + _END + tail
    )
    booster.params = live.params | params | {"objective": "none"}
    booster.best_iteration, booster.best_score = live.best_iteration, live.best_score
    return booster
