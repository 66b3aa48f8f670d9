"""A signal's handler runs during any long native call, and what it raises ends the call."""

import signal

import numpy as np
import pytest
from scipy import sparse

import fusedloss as fl
from fusedloss import criteria

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")


def same(value, *shape):
    return np.broadcast_to(value, shape)


def overlapping(rows, columns):
    """A huge random matrix in little memory."""
    return np.lib.stride_tricks.sliding_window_view(
        np.random.default_rng(0).random(rows + columns), columns
    )[1:]


def hessian():
    objective = fl.LinearObjective(overlapping(20_000, 3000), np.ones(20_000), "mse")
    return lambda: objective.hessian(np.zeros(3001))


def sparse_hessian():
    columns = np.arange(100_000 * 150) * 26 % 3901
    X = sparse.csr_array((np.ones(len(columns)), columns, np.arange(100_001) * 150))
    objective = fl.LinearObjective(X, np.ones(100_000), "mse")
    return lambda: objective.hessian(np.zeros(3902))


def sweep():
    y = np.arange(300_000) % 5000
    objective = fl.LinearObjective(overlapping(300_000, 300), y, fl.SoftmaxCrossEntropy())
    return lambda: objective.value_and_grad(np.zeros(objective.n_params))


def one_slow_thread():
    """The calling thread has the rows of weight 0, and then only waits for the other."""
    weight = np.repeat([0, 1e-320], 4)[:, None] * [1, 1e300]
    return lambda: fl.Logistic()(
        same(1.0, 8, 2, 10**9), same(1.0, 8, 2, 10**9), sample_weight=weight, reduction="sum"
    )


def gaussian():
    model = criteria.GaussianModel(np.arange(300), np.zeros(300), *np.ones((2, 300, 5000)))
    return lambda: model.joint_log_likelihood(overlapping(30_000, 5000))


def now(call):
    return lambda: call


HUGE = 10**11
# Each sets up a call that would take from several seconds to hours.
CALLS = {
    "pointwise": now(lambda: fl.LogCosh()(same(0.0, HUGE), same(1.0, HUGE))),
    "rescues": now(lambda: fl.Exponential()(same(1.0, HUGE), same(-800.0, HUGE))),
    "one slow thread": one_slow_thread,
    "short rows": now(lambda: fl.SoftmaxCrossEntropy()(same(0, HUGE), same(0.0, HUGE, 3))),
    "one long row": now(lambda: fl.SoftmaxCrossEntropy()([0], same(0.0, 1, HUGE))),
    "weights": now(lambda: fl.SoftmaxCrossEntropy(0, [1, 2])(same(0, HUGE), same(0.0, HUGE, 2))),
    "metric": now(lambda: fl.metrics.r2_score(same(0.0, HUGE, 3), same(1.0, HUGE, 3))),
    "evaluate": now(lambda: fl.evaluate(same(0.0, HUGE), same(1.0, HUGE), "mse", by=same(1, HUGE))),
    "counts": now(lambda: criteria.gini(same(1, HUGE))),
    "split": now(lambda: criteria.best_split(overlapping(10**5, 10**5), np.arange(10**5) % 2)),
    "moments": now(lambda: criteria.gaussian_nb(overlapping(10**6, 10**5), np.arange(10**6) % 2)),
    "likelihood": gaussian,
    "decision": now(lambda: criteria.bayes_decision(np.zeros((3000, 3000)), np.ones((3000, 3000)))),
    "hessian": hessian,
    "sparse hessian": sparse_hessian,
    "sweep": sweep,
}


class Stop(Exception):
    pass


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", CALLS)
def test_a_handler_runs_again_and_again_until_it_stops_the_call(name, threads, set_threads):
    set_threads(threads)
    call, runs = CALLS[name](), []

    def handle(_, frame):
        # A call that never looks would run it only once at the same place, when it has ended.
        runs.append((frame.f_code, frame.f_lasti))
        if runs.count(runs[-1]) == 3:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise Stop

    before = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.05)
    try:
        with pytest.raises(Stop):
            call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert fl.SquaredError()(np.zeros(10**6), np.ones(10**6)) == 1
