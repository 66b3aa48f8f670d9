"""How a loss is trained in XGBoost: by one of its objectives, or on our gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fusedloss._inputs import Array
from fusedloss._native.call import Fused
from fusedloss._native.threads import beside_host
from fusedloss.adapters._boosting import choice, engines
from fusedloss.adapters._boosting.callbacks import scores_of
from fusedloss.adapters._boosting.curvature import Habits
from fusedloss.adapters._boosting.targets import spread_of, starting_scores
from fusedloss.adapters._xgboost import model, settings, xgboost
from fusedloss.adapters._xgboost.metrics import READ_BY, HostMetrics, labels_of

HABITS = Habits(softmax_factor=2, poisson_step=0.5)
_LEAST_UNIT = 0.01
_BUILT_IN = {
    "squared_error": "reg:squarederror",
    "absolute_error": "reg:absoluteerror",
    "quantile": "reg:quantileerror",
    "logistic": "binary:logistic",
    "softmax_cross_entropy": "multi:softprob",
}
_HOST_NAMES = {
    "quantile": "quantile_alpha",
    "delta": "huber_slope",
    "power": "tweedie_variance_power",
}
# These chose the engine, or were given to it.
_FIXED = (
    *("base_score", "eval_metric", "max_delta_step", "monotone_constraints", "multi_strategy"),
    *("num_parallel_tree", "one_drop", "process_type", "rate_drop"),
)


class Job:
    """What `train` was asked, read and checked. The first of `sets` is the training set."""

    def __init__(self, loss: Fused, params: Any, sets: Sequence[Any], earlier: Any) -> None:
        if xgboost.collective.is_distributed():
            raise ValueError("train cannot be distributed: each worker would see its rows alone")
        if earlier is not None and not isinstance(earlier, xgboost.Booster):
            earlier = xgboost.Booster(model_file=earlier)
        params = settings.read_params(params)
        if "quantile_alpha" in params:
            params["quantile_alpha"] = settings.numbers(params["quantile_alpha"]).tolist()
        self.loss, self.sets, self.params = (
            loss,
            sets,
            choice.with_implied(params, loss, _HOST_NAMES),
        )
        self.earlier = None if earlier is None else settings.settings_of(earlier)
        self.settings = settings.settings_of(earlier, self.params)
        settings.check(self.settings, self.params)
        self.is_linear = self.settings.get("booster") == "gblinear"
        inherited = [metric["name"] for metric in self.settings.get("metrics", [])]
        self.params["eval_metric"] = list(dict.fromkeys(inherited + self.params["eval_metric"]))

        self.y, self.weight = labels_of(sets[0])
        self.classes = int(self.settings.get("num_class", 0))
        margin = sets[0].get_base_margin()
        self.has_margin = margin.size > 0
        offset = margin.reshape(len(self.y), -1) if margin.size > len(self.y) else margin
        self.start = starting_scores(
            loss, self.y, self.weight, self.classes, offset if self.has_margin else None
        )
        if self.classes > 1 and self.classes != len(self.start):
            choice.refuse("num_class", f"{loss!r} has {len(self.start)} for each row here")
        if self.earlier and (had := settings.outputs_of(self.earlier)) != len(self.start):
            raise ValueError(
                f"xgb_model has {had} scores for each row, but {loss!r} has {len(self.start)}"
            )
        # XGBoost makes no split that gains under 1e-6, so tiny targets count as heavier rows.
        spread = spread_of(self.y, self.weight) if loss._traits.is_of_residuals else 0
        is_tiny = 0 < spread < _LEAST_UNIT and not self.is_linear
        self.heaviness = min((_LEAST_UNIT / spread) ** 2, 1e24) if is_tiny else 1.0

    def given_base(self) -> Array | None:
        """As a raw score, where the user, an earlier model or a margin leaves us no choice."""
        if "base_score" not in self.params:
            if self.earlier is not None:
                return settings.raw_base(self.earlier)
            return np.zeros(len(self.start)) if self.has_margin else None
        base, traits = settings.numbers(self.params["base_score"]), self.loss._traits
        if len(base) not in (1, len(self.start)):
            choice.refuse("base_score", f"it has {len(base)} values for {len(self.start)} outputs")
        try:
            return base if traits.classes or not traits.link else scores_of(self.loss, base)
        except ValueError:
            choice.refuse(
                "base_score", f"for {self.loss!r} it is a probability or a mean, not {base}"
            )

    def can_refit(self) -> bool:
        is_capped = float(self.settings.get("max_delta_step", 0)) > 0
        return settings.has_plain_trees(self.settings) and not is_capped

    def objective(self) -> str:
        """XGBoost's own that serves, or ""."""
        # Its own leaves of a kinked loss follow a lone outlier, and take longer to set than ours.
        keeps_kinks = self.can_refit() or settings.is_monotone(self.settings) or self.is_linear
        kind = choice.built_in_kind(self.loss, self.y, self.has_margin, keeps_kinks)
        if kind == "squared_error" and self.heaviness > 1:
            return ""
        return "" if self.classes > 1 and not self.loss._traits.classes else _BUILT_IN.get(kind, "")

    def host_params(self, objective: str, reads: Sequence[str]) -> dict[str, Any]:
        """Without those that the objective does not read, as XGBoost would warn of them."""
        params = {x: value for x, value in self.params.items() if x in reads or x not in READ_BY}
        if self.loss._traits.classes:
            params["num_class"] = len(self.start)
        return params | {"objective": objective, "disable_default_eval_metric": True}


class BuiltIn:
    """XGBoost trains and scores as it would alone. Any link comes off at the end."""

    obj = None

    def __init__(self, job: Job, objective: str) -> None:
        reads = [x for x, metric in READ_BY.items() if metric in job.params["eval_metric"]]
        reads += ["quantile_alpha"] if objective == "reg:quantileerror" else []
        self.params = job.host_params(objective, reads)
        self.is_true_model = job.loss._traits.is_of_residuals
        self._base = None if "base_score" in job.params else job.given_base()
        if self._base is not None and (job.earlier or {}).get("objective") != objective:
            is_linked = settings.takes_linked_base(objective)
            base = job.loss.inverse_link(self._base) if is_linked else self._base
            self.params["base_score"] = base.tolist()
        elif "base_score" in job.params:
            job.given_base()

    def begin(self, live: Any) -> None:
        self._live = live

    def set_param(self, params: dict[str, Any]) -> None:
        self._live.set_param(params)

    def scores(self, data: Any) -> Array:
        return self._live.predict(data, output_margin=True, validate_features=False)  # type: ignore[no-any-return]

    def host_metrics(self, data: Any, scores: Array) -> list[tuple[str, float]]:
        return []

    def finished(self) -> Any:
        live = self._live
        base = settings.raw_base(settings.settings_of(live)) if self._base is None else self._base
        return model.rebuilt(live, live.save_raw("ubj"), {"base_score": base.tolist()})


class Driven:
    """XGBoost grows trees on our gradients, from a base score of 0."""

    is_true_model = False

    def __init__(self, job: Job) -> None:
        self._job, outputs = job, len(job.start)
        self._has_plain_trees = settings.has_plain_trees(job.settings)
        self._refits = engines.needs_refit(job.loss) and job.can_refit()
        base = job.given_base()
        base = job.start if base is None else base
        # gblinear adds the first base score to every output, and learns an intercept for each.
        self._base = np.broadcast_to(base[0] if job.is_linear else base, outputs)
        # A margin replaces the base score, so the start then goes into the first trees.
        starts_in_trees = job.has_margin and job.earlier is None and self._has_plain_trees
        self._bias = job.start if starts_in_trees else np.zeros(outputs)

        # Both have the identity link. The first tells XGBoost that the curvature never changes.
        objective = "reg:squarederror" if self._refits else "binary:logitraw"
        self.params = job.host_params(objective, []) | {"base_score": [0] * outputs}
        if job.loss._traits.levels and job.classes <= 1:
            self.params["num_target"] = outputs
        if self.params.pop("eval_metric"):
            self._metrics: HostMetrics | None = HostMetrics(job.loss, job.params, job.sets, outputs)
        else:
            self._metrics = None

    def begin(self, live: Any) -> None:
        job, self._live = self._job, live
        if job.settings.get("metrics"):
            model.drop_metrics(live, live.save_config())
        origins = [
            engines.Origin(
                self._host_scores(data),
                self._bias + (0 if data.get_base_margin().size else self._base),
            )
            for data in job.sets
        ]
        self._engine: engines.Engine = (
            engines.Refit(job.loss, job.y, job.weight, origins, settings.is_monotone(job.settings))
            if self._refits
            else engines.Newton(job.loss, job.y, job.weight, origins, HABITS, job.heaviness)
        )
        self._settings = settings.settings_of(live)
        self._first_tree = self._trees = int(self._settings.get("num_trees", 0))
        self.set_param({})

    def set_param(self, params: dict[str, Any]) -> None:
        """The user's values stay in `_settings`, and XGBoost has them in the engine's units."""
        changed = settings.settings_of(None, params)
        for name in _FIXED:
            if name in changed:
                choice.refuse(name, "it cannot change during training under this loss")
        self._settings |= changed
        self._live.set_param(params | self._regularisers(self._engine.units))

    def _regularisers(self, units: engines.Units) -> dict[str, Any]:
        if self._engine.units == engines.Units():
            return {}
        return settings.with_aliases(engines.in_units(self._settings, settings.unit_factors(units)))

    def obj(self, host_scores: Array, _: Any) -> tuple[Array, Array]:
        with beside_host(host_scores.size):
            if self._engine.is_behind:
                self._engine.catch_up(host_scores, self._trees)
            self._trees += len(self._base)
            return self._engine.derivatives(host_scores, float(self._settings["learning_rate"]))

    def _host_scores(self, data: Any) -> Array:
        return self._live.predict(data, output_margin=True, validate_features=False)  # type: ignore[no-any-return]

    def _catch_up(self) -> None:
        if self._engine.is_behind:
            with beside_host(self._job.y.size):
                self._engine.catch_up(self._host_scores(self._job.sets[0]), self._trees)

    def scores(self, data: Any) -> Array:
        self._catch_up()
        return self._engine.scores(self._job.sets.index(data), self._host_scores(data))

    def host_metrics(self, data: Any, scores: Array) -> list[tuple[str, float]]:
        return self._metrics.of(data, scores) if self._metrics else []

    def _leaves(self, tree: int, grown: Array) -> Array:
        leaves = self._engine.leaves(tree, grown)
        return leaves + self._bias[tree] if tree < len(self._bias) else leaves

    def finished(self) -> Any:
        self._catch_up()
        saved = self._live.save_raw("ubj")
        if self._has_plain_trees:
            trees = range(self._first_tree, self._trees)
            model.edit_trees(saved, trees, self._leaves, self._engine.units.gain)
        params = self._regularisers(engines.Units()) | {"base_score": self._base.tolist()}
        return model.rebuilt(self._live, saved, params)


Run = BuiltIn | Driven


def run_of(job: Job) -> Run:
    objective = job.objective()
    return BuiltIn(job, objective) if objective else Driven(job)
