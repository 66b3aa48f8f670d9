"""Joins a run to `lightgbm.train`: its metrics, and the user's callbacks."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

from fusedloss._inputs import Array
from fusedloss._native.call import Fused
from fusedloss.adapters._boosting.callbacks import cost_of
from fusedloss.adapters._boosting.targets import short_name
from fusedloss.adapters._boosting.view import ModelView, refusals
from fusedloss.adapters._lightgbm import lightgbm, settings
from fusedloss.adapters._lightgbm.datasets import refuse_offsets, spare_copy
from fusedloss.adapters._lightgbm.runs import BuiltIn, Driven, Job, Run

_STEERING = {
    *("_train_data_name", "best_iteration", "best_score", "current_iteration", "name_valid_sets"),
    *("num_model_per_iteration", "num_trees", "train_set", "valid_sets"),
}
_EVALUATING, _TRAINING = {"eval", "eval_train", "eval_valid"}, {"update", "rollback_one_iter"}
# LightGBM's own callbacks log and record at orders 10 and 20, and stop early at 30.
_BEFORE_EARLY_STOPPING = 25


def _callback(call: Callable[[Any], None], order: float, before_iteration: bool) -> Any:
    def callback(env: Any) -> None:
        call(env)

    vars(callback).update(order=order, before_iteration=before_iteration)
    return callback


class _Conductor:
    def __init__(self, job: Job, run: Run, fevals: list[Any]) -> None:
        self._job, self._run, self._fevals, self._name = job, run, fevals, short_name(job.loss)
        self._logs_loss = not fevals and self._name not in job.metrics
        self._hidden: dict[int, list[Any]] = {}
        self._view: Any = None
        self._finished: Any = None

    def feval(self, predictions: Array, data: Any) -> list[Any]:
        scores = self._run.scores(data, predictions)
        found = self._run.host_metrics(data, scores)
        if self._logs_loss:
            cost = cost_of(self._job.loss, data.get_label(), scores, data.get_weight(), True)
            found.append((self._name, cost, False))
        for own in (feval(scores, data) for feval in self._fevals):
            found += own if isinstance(own, list) else [own]
        return found

    def callbacks(self, given: list[Any]) -> list[Any]:
        own = [_callback(self._begin, -math.inf, True)]
        if self._logs_loss and self._job.metrics:
            own.append(_callback(self._hide_loss, _BEFORE_EARLY_STOPPING, False))
        if given:
            own.append(_callback(self._forget_model, -math.inf, False))
        return own + [self._relayed(x, k - len(given)) for k, x in enumerate(dict.fromkeys(given))]

    def add_hidden_loss(self, booster: Any) -> None:
        if self._hidden:
            for data, name, cost, *_ in self._hidden[booster.best_iteration or max(self._hidden)]:
                booster.best_score[data][name] = cost

    def _relayed(self, callback: Any, place: int) -> Any:
        return _callback(
            lambda env: callback(dataclasses.replace(env, model=self._view)),
            getattr(callback, "order", place),
            getattr(callback, "before_iteration", False),
        )

    def _begin(self, env: Any) -> None:
        if self._view is None:
            self._run.begin(env.model)
            self._view = env.model if self._run.is_true_model else self._view_of(env.model)

    def _forget_model(self, _: Any = None) -> None:
        self._finished = None

    def _hide_loss(self, env: Any) -> None:
        """The metrics that the user named stop the training, as under a built-in objective."""
        results = env.evaluation_result_list
        self._hidden[env.iteration + 1] = [x for x in results if x[1] == self._name]
        results[:] = [x for x in results if x[1] != self._name]

    def _view_of(self, live: Any) -> ModelView:
        def finished() -> Any:
            self._finished = self._run.finished() if self._finished is None else self._finished
            return self._finished

        def reset_parameter(params: dict[str, Any]) -> Any:
            settings.check(params := settings.read_params(params), self._job.objective)
            self._forget_model()
            self._run.reset_parameter(params)
            return self._view

        refused = _TRAINING | (_EVALUATING if isinstance(self._run, Driven) else set())
        overrides = refusals(refused) | {"reset_parameter": reset_parameter}
        return ModelView(live, finished, _STEERING | _EVALUATING, **overrides)


def _listed(given: Any) -> list[Any]:
    items = given if isinstance(given, list | tuple | set) else [given]
    return [x for x in items if x is not None]


def train(
    loss: Fused, params: Mapping[str, Any], data: Any, rounds: int, options: dict[str, Any]
) -> Any:
    if not isinstance(data, lightgbm.Dataset):
        raise TypeError(f"data must be a Dataset, not a {type(data).__name__}")
    is_continued, watched = (
        options.get("init_model") is not None,
        _listed(options.get("valid_sets")),
    )
    if is_continued or any(getattr(x, "_predictor", None) for x in (data, *watched)):
        copies: dict[Any, Any] = {}
        data, *watched = (spare_copy(x, copies) for x in (data, *watched))
        options["valid_sets"] = watched
    if is_continued and any(x.init_score is not None and not x._predictor for x in watched):
        refuse_offsets()
    job = Job(loss, params, data, is_continued)
    run = BuiltIn(job) if job.objective else Driven(job)
    if not job.objective and settings.is_dart(job.params) and data in watched:
        raise ValueError(
            f"with boosting=dart, valid_sets cannot hold the training set under {loss!r}: "
            "LightGBM would drop trees to score it. Give it another Dataset of the same rows"
        )
    if not run.is_true_model:
        if options.get("keep_training_booster"):
            raise ValueError(
                f"keep_training_booster cannot be had under {loss!r}, and init_model needs none"
            )
        options["keep_training_booster"] = True  # until it is finished
    conductor = _Conductor(job, run, _listed(options.get("feval")))
    options["feval"] = conductor.feval
    options["callbacks"] = conductor.callbacks(_listed(options.get("callbacks")))
    booster = lightgbm.train(run.params, data, rounds, **options)
    conductor.add_hidden_loss(booster)
    return booster if run.is_true_model else run.finished()
