"""Joins a run to `xgboost.train`: its log of metrics, and the user's callbacks."""

from collections import OrderedDict
from typing import Any

from fusedloss._native.call import Fused
from fusedloss._native.threads import beside_host
from fusedloss.adapters._boosting.callbacks import cost_of
from fusedloss.adapters._boosting.targets import short_name
from fusedloss.adapters._boosting.view import ModelView, refusals
from fusedloss.adapters._xgboost import settings, xgboost
from fusedloss.adapters._xgboost.metrics import labels_of
from fusedloss.adapters._xgboost.runs import Driven, Job, Run, run_of

_STEERING = {"attr", "attributes", "best_iteration", "best_score", "num_boosted_rounds"}
_EVALUATING, _TRAINING = {"eval", "eval_set"}, {"update", "boost"}


class _Conductor(xgboost.callback.TrainingCallback):  # type: ignore[misc]
    """The first callback. It logs metrics itself, since XGBoost rounds those to six decimals."""

    def __init__(
        self, job: Job, run: Run, evals: list[Any], custom_metric: Any, callbacks: list[Any]
    ) -> None:
        self._loss, self._run, self._evals = job.loss, run, evals
        self._custom_metric, self._callbacks = custom_metric, callbacks
        # XGBoost copies the labels each time that it is asked.
        self._labels = {data: labels_of(data) for data, _ in evals if custom_metric is None}
        self._name = short_name(job.loss)
        self._logs_loss = custom_metric is None and self._name not in job.params["eval_metric"]
        self._finished: Any = None

    def before_training(self, model: Any) -> Any:
        self._run.begin(model)
        self._live, self._view = model, model if self._run.is_true_model else self._view_of(model)
        for callback in self._callbacks:
            if callback.before_training(self._view) is not self._view:
                raise ValueError("a callback's before_training must return the model it was given")
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        # Early stopping goes by the last metric, so the loss comes before any that is named.
        for _, name in self._evals if self._logs_loss else []:
            evals_log.setdefault(name, OrderedDict()).setdefault(self._name, [])
        return any(x.before_iteration(self._view, epoch, evals_log) for x in self._callbacks)

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        self._finished = None
        for data, name in self._evals:
            for metric, value in self._metrics(data):
                evals_log.setdefault(name, OrderedDict()).setdefault(metric, []).append(value)
        return any(x.after_iteration(self._view, epoch, evals_log) for x in self._callbacks)

    def after_training(self, model: Any) -> Any:
        model = model if self._run.is_true_model else self._run.finished()
        for callback in self._callbacks:
            model = callback.after_training(model)
        return model

    def _metrics(self, data: Any) -> list[tuple[str, float]]:
        scores = self._run.scores(data)
        with beside_host(scores.size):
            found = self._run.host_metrics(data, scores)
            if self._logs_loss:
                y, weight = self._labels[data]
                found.append((self._name, cost_of(self._loss, y, scores, weight, are_raw=True)))
        own = [] if self._custom_metric is None else self._custom_metric(scores, data)
        return found + [(name, float(x)) for name, x in (own if isinstance(own, list) else [own])]

    def _view_of(self, live: Any) -> ModelView:
        def finished() -> Any:
            self._finished = self._run.finished() if self._finished is None else self._finished
            return self._finished

        def set_attr(**attributes: Any) -> None:
            self._finished = None
            live.set_attr(**attributes)

        def set_param(params: Any, value: Any = None) -> None:
            params = {params: value} if isinstance(params, str) else dict(params)
            settings.check(params, params)
            self._finished = None
            self._run.set_param(params)

        refused = _TRAINING | (_EVALUATING if isinstance(self._run, Driven) else set())
        overrides = refusals(refused)
        overrides.update(set_attr=set_attr, set_param=set_param)
        return ModelView(live, finished, _STEERING | _EVALUATING, **overrides)


def train(loss: Fused, params: Any, data: Any, rounds: int, options: dict[str, Any]) -> Any:
    if tuple(map(int, xgboost.__version__.split(".")[:2])) < (3, 2):  # whose softmax differs
        raise RuntimeError(f"train needs XGBoost 3.2 or later, not {xgboost.__version__}")
    if options.pop("obj", None) is not None:
        raise ValueError("train takes no obj: the loss is the objective")
    evals, callbacks = list(options.get("evals") or []), list(options.get("callbacks") or [])
    sets = list(dict.fromkeys([data, *(each for each, _ in evals)]))
    if strays := [type(x).__name__ for x in sets if not isinstance(x, xgboost.DMatrix)]:
        raise TypeError(f"data and evals must hold a DMatrix, not a {strays[0]}")
    job = Job(loss, params, sets, options.get("xgb_model"))
    custom_metric = options.pop("custom_metric", None)
    maximizes = options.get("maximize") or any(getattr(x, "maximize", False) for x in callbacks)
    if maximizes and custom_metric is None and not job.params["eval_metric"]:
        raise ValueError("maximize would maximise the loss: name an eval_metric to stop by")
    run = run_of(job)
    conductor = _Conductor(job, run, evals, custom_metric, list(dict.fromkeys(callbacks)))
    options["callbacks"] = [conductor]
    return xgboost.train(run.params, data, rounds, obj=run.obj, **options)
