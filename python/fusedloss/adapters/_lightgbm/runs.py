"""How a loss is trained in LightGBM: by one of its objectives, or on our gradients."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._native.call import Fused
from fusedloss.adapters._boosting import choice, engines
from fusedloss.adapters._boosting.callbacks import scores_of
from fusedloss.adapters._boosting.curvature import Habits
from fusedloss.adapters._boosting.targets import short_name, starting_scores
from fusedloss.adapters._lightgbm import model, settings
from fusedloss.adapters._lightgbm.datasets import early_fields_of, fields_of, refuse_offsets
from fusedloss.adapters._lightgbm.metrics import HostMetrics

_BUILT_IN = {
    "squared_error": "regression",
    "absolute_error": "regression_l1",
    "quantile": "quantile",
    "logistic": "binary",
    "softmax_cross_entropy": "multiclass",
}
_HOST_NAMES = {
    "quantile": {"quantile": "alpha"},
    "huber": {"delta": "alpha"},
    "tweedie_log_link": {"power": "tweedie_variance_power"},
}


def habits(classes: int) -> Habits:
    return Habits(softmax_factor=classes / max(classes - 1, 1), poisson_step=0.5)


class Job:
    """What `train` was asked, read and checked."""

    def __init__(self, loss: Fused, params: Mapping[str, Any], data: Any, is_continued: bool):
        self.loss, self.is_continued = loss, is_continued
        params = settings.read_params(params)
        if all(float(x) == 0 for x in settings.words(params, "monotone_constraints")):
            params.pop("monotone_constraints", None)
        # The Dataset's own setting serves too.
        has_linear_leaves = any(
            settings.number(x, "linear_tree", 0)
            for x in (params, settings.read_params(data.params or {}))
        )
        y, weight, offset = early_fields_of(data, params, is_continued)
        if is_continued and offset is not None:
            refuse_offsets()
        classes = int(settings.number(params, "num_class", 0))
        self.start = starting_scores(loss, y, weight, classes, offset)
        if classes > 1 and classes != len(self.start):
            choice.refuse("num_class", f"{loss!r} has {len(self.start)} for each row here")

        is_capped = settings.number(params, "max_delta_step", 0) > 0
        is_averaged = settings.is_dart(params) or settings.is_forest(params)
        self.can_refit = not (has_linear_leaves or is_capped or is_averaged)
        # Its own quantile finds no split where the start is a tie at the top of the targets.
        keeps_kinks = has_linear_leaves or "monotone_constraints" in params
        keeps_kinks |= self.can_refit and short_name(loss) == "quantile"
        kind = choice.built_in_kind(loss, y, offset is not None, keeps_kinks)
        has_soft_labels = kind == "logistic" and (y != y.round()).any()
        has_one_class = kind == "softmax_cross_entropy" and len(self.start) == 1
        is_ours = loss._traits.levels or has_soft_labels or has_one_class
        self.objective = "" if is_ours else _BUILT_IN.get(kind, "")
        settings.check(params, self.objective)
        has_names = not loss._traits.levels and 1 <= loss._parameters.get("power", 1) < 2
        names = _HOST_NAMES.get(short_name(loss), {}) if has_names else {}
        self.params = choice.with_implied(params, loss, names) | {"num_class": len(self.start)}
        self.metrics = settings.named_metrics(params)


class BuiltIn:
    """LightGBM trains and scores as it would alone. Any link comes off at the end."""

    def __init__(self, job: Job) -> None:
        self._job, self.is_true_model = job, job.loss._traits.is_of_residuals
        self.params = job.params | {"objective": job.objective, "metric": job.metrics or "None"}

    def begin(self, live: Any) -> None:
        self._live = live

    def reset_parameter(self, params: dict[str, Any]) -> None:
        self._live.reset_parameter(params)

    def scores(self, data: Any, predictions: Array) -> Array:
        return predictions if self.is_true_model else scores_of(self._job.loss, predictions)

    def host_metrics(self, data: Any, scores: Array) -> list[tuple[str, float, bool]]:
        return []

    def finished(self) -> Any:
        return model.rebuilt(self._live, self._live.model_to_string(), {})


class Driven:
    """LightGBM grows trees on our gradients. The start goes into the first of them at the end."""

    is_true_model = False

    def __init__(self, job: Job) -> None:
        self._job, self._settings = job, settings.UNIT_DEFAULTS | job.params
        self._metrics = HostMetrics(job.loss, job.params) if job.metrics else None
        asks_for_start = settings.number(job.params, "boost_from_average", 1)
        self._has_start, self._is_one_sided = asks_for_start and not job.is_continued, False
        self._start = job.start if self._has_start else np.zeros(len(job.start))
        # A function, since LightGBM would copy a bound method together with its object.
        self.params = job.params | {"objective": lambda *x: self._objective(*x), "metric": "None"}

    def begin(self, live: Any) -> None:
        job, self._live = self._job, live
        # This spares it from setting the objective again, which fails if no feature can be split.
        live._Booster__set_objective_to_none = True
        self._sets = list(dict.fromkeys([live.train_set, *live.valid_sets]))
        origins = [engines.Origin(self._first_scores(data), self._start) for data in self._sets]
        y, weight, _ = fields_of(live.train_set)
        refits = engines.needs_refit(job.loss) and job.can_refit
        if refits and not self._has_start:
            residuals = origins[0].host_scores.T - y
            self._is_one_sided = bool((residuals > 0).all() or (residuals < 0).all())
        self._engine: engines.Engine = (
            engines.Refit(job.loss, y, weight, origins, "monotone_constraints" in job.params)
            if refits
            else engines.Newton(job.loss, y, weight, origins, habits(len(self._start)))
        )
        self._first_tree = live.num_trees()
        self.reset_parameter({})

    def _first_scores(self, data: Any) -> Array:
        rows, outputs = data.num_data(), len(self._start)
        offset = fields_of(data).offset
        return np.zeros((rows, outputs) if outputs > 1 else rows) if offset is None else offset

    def reset_parameter(self, params: dict[str, Any]) -> None:
        """The user's values stay in `_settings`, and LightGBM has them in the engine's units."""
        for name in "monotone_constraints", "max_delta_step":
            if name in params:
                choice.refuse(name, "it cannot change during training under this loss")
        self._settings |= params
        self._rate = settings.number(self._settings, "learning_rate", 0.1)
        own = self._regularisers(self._engine.units)
        own["min_gain_to_split"] = max(own["min_gain_to_split"], self._engine.least_gain)
        data = self._live.train_set
        # Where no feature can be split, nothing depends on them, and LightGBM would fail.
        if any(data.feature_num_bin(k) > 1 for k in range(data.num_feature())):
            self._live.reset_parameter(params | own if self._engine.least_gain else params)

    def _regularisers(self, units: engines.Units) -> dict[str, Any]:
        return engines.in_units(self._settings, settings.unit_factors(units))

    def _objective(self, host_scores: Array, _: Any) -> tuple[Array, Array]:
        self._follow(host_scores, None)
        return self._engine.derivatives(host_scores, self._rate)

    def _follow(self, host_scores: Array, _: Any) -> list[Any]:
        if self._engine.is_behind:
            self._engine.catch_up(host_scores, self._live.num_trees())
            if self._is_one_sided and not self._engine.has_moved:
                raise ValueError(
                    "every target lies to one side of the first scores, and LightGBM finds no "
                    "split: train with no init_model, and with boost_from_average"
                )
        return []

    def _catch_up(self) -> None:
        if self._engine.is_behind:
            self._live.eval_train(self._follow)

    def scores(self, data: Any, predictions: Array) -> Array:
        self._catch_up()
        return self._engine.scores(self._sets.index(data), predictions)

    def host_metrics(self, data: Any, scores: Array) -> list[tuple[str, float, bool]]:
        return self._metrics.of(data, scores) if self._metrics else []

    def _leaves(self, tree: int, grown: Array) -> Array:
        leaves = self._engine.leaves(tree, grown)
        return leaves + self._start[tree] if tree < len(self._start) else leaves

    def finished(self) -> Any:
        self._catch_up()
        text = self._live.model_to_string()
        text = model.edit_trees(text, self._first_tree, self._leaves, self._engine.units.gain)
        return model.rebuilt(self._live, text, self._regularisers(engines.Units()))


Run = BuiltIn | Driven
