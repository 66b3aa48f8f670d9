"""How well each host learns under our losses, on awkward targets."""

import numpy as np
import pytest

import fusedloss as fl
from boosters import BUILT_IN, CLASSES, NOISE, SIGNAL, TEST, TRAIN, TRAINERS, WEIGHT, X
from fusedloss.adapters import sklearn
from linear_problems import PIECEWISE_LINEAR, SMOOTH, has_classes

each_host = pytest.mark.parametrize("host", TRAINERS)


def held_out(loss, y, predict):
    """The cost as a share of the best constant's."""
    constant = loss.best_constant(y[TRAIN])
    scores = predict(X[TEST])
    return loss(y[TEST], scores) / loss(y[TEST], np.broadcast_to(constant, scores.shape))


@each_host
@pytest.mark.parametrize("spread", [0.01, 1, 1e5])
@pytest.mark.parametrize(
    "loss", [fl.LogCosh(), fl.Huber(), fl.AbsoluteError(), fl.Quantile(0.9)], ids=repr
)
def test_robust_losses_on_any_scale(host, loss, spread):
    y = (SIGNAL + NOISE + 1000) * spread
    built_in = BUILT_IN[host][isinstance(loss, fl.Quantile)]
    ours, theirs = (
        held_out(loss, y, TRAINERS[host](x, X[TRAIN], y[TRAIN], rounds=50))
        for x in (loss, built_in)
    )
    assert ours < min(0.55, 1.2 * theirs)


@each_host
@pytest.mark.parametrize("loss", SMOOTH + PIECEWISE_LINEAR, ids=repr)
def test_every_loss_trains_by_default(host, loss):
    if host == "sklearn" and loss == fl.Quantile([0.1, 0.6]):
        with pytest.raises(ValueError, match="each quantile level on its own"):
            sklearn.as_loss(loss)
        return
    y = (
        CLASSES
        if has_classes(loss)
        else CLASSES > 1
        if loss._traits.has_labels
        else 50 * (SIGNAL + NOISE) - 999
    )
    predict = TRAINERS[host](
        loss,
        X[TRAIN],
        np.exp(SIGNAL)[TRAIN] if loss._traits.family.kind == "log mean" else y[TRAIN],
        WEIGHT[TRAIN],
        80 if (host, loss) == ("lightgbm", fl.PoissonLogLink()) else 40,  # it takes half steps
    )
    if loss._traits.family.kind == "log mean":
        assert np.abs(predict(X[TEST]) - SIGNAL[TEST]).mean() < 0.35
    else:
        # A loss that grows as a logarithm never falls by so large a share.
        judge = fl.AbsoluteError() if loss._traits.is_redescending else loss
        assert held_out(judge, y, predict) < (0.7 if has_classes(loss) else 0.65)


@each_host
@pytest.mark.parametrize("scale", [1e-7, 1e7])
@pytest.mark.parametrize(
    "loss",
    [
        fl.SquaredError(),
        fl.AbsoluteError(),
        fl.Cauchy(),
        fl.PoissonLogLink(),
        fl.TweedieLogLink(1.2),
    ],
    ids=repr,
)
def test_the_unit_of_the_targets_does_not_matter(host, loss, scale):
    y = np.exp(SIGNAL / 2)
    predict = TRAINERS[host](loss, X[TRAIN], y[TRAIN] * scale, rounds=40)
    assert np.abs(loss.inverse_link(predict(X[TEST])) / scale - y[TEST]).mean() < 0.2


@each_host
@pytest.mark.parametrize("loss", [fl.AbsoluteError(), fl.LogCosh()], ids=repr)
@pytest.mark.parametrize("trouble", ["outliers", "mostly zeros"])
def test_outliers_and_ties(host, trouble, loss):
    clean = SIGNAL + NOISE if trouble == "outliers" else np.where(SIGNAL > 0.8, SIGNAL, 0)
    y = clean + (trouble == "outliers") * 1e4 * NOISE[::-1] * (np.arange(4000) % 13 == 0)
    assert held_out(fl.AbsoluteError(), clean, TRAINERS[host](loss, X[TRAIN], y[TRAIN])) < 0.6


@each_host
@pytest.mark.parametrize("distance", [100, 1e5])
@pytest.mark.parametrize(
    "loss",
    [fl.AbsoluteError(), fl.Huber(), fl.LogCosh(), fl.EpsilonInsensitive(), fl.Cauchy()],
    ids=repr,
)
def test_a_far_minority_is_learnt(host, loss, distance):
    is_far = np.arange(4000) % 20 == 0
    features, y = np.column_stack([X, is_far]), SIGNAL + NOISE + distance * is_far
    errors = np.abs(TRAINERS[host](loss, features[TRAIN], y[TRAIN])(features) - y)
    assert np.median(errors[TEST][is_far[TEST]]) < 0.1 * distance
    assert np.median(errors[TEST]) < 0.4


@each_host
@pytest.mark.parametrize("level", [0.01, 0.99])
def test_a_tail_quantile_is_as_good_as_the_built_ins(host, level):
    y = 10 * SIGNAL + np.random.default_rng(3).normal(size=4000)
    built_in = {x: level if value == 0.9 else value for x, value in BUILT_IN[host][1].items()}
    loss = fl.Quantile(level)
    ours, theirs = (TRAINERS[host](x, X[TRAIN], y[TRAIN])(X[TEST]) for x in (loss, built_in))
    assert loss(y[TEST], ours) < 1.1 * loss(y[TEST], theirs)
    if host != "xgboost":  # whose own, in 3.4, covers by staying near its start
        ours, theirs = (np.mean((x < y[TEST]) == (level > 0.5)) for x in (ours, theirs))
        assert 0 < ours < 1.5 * theirs


@each_host
@pytest.mark.parametrize("mask", [0, 1e-9])
@pytest.mark.parametrize("loss", [fl.Quantile(0.6), fl.Huber(), fl.Cauchy()], ids=repr)
def test_the_targets_of_masked_rows_do_not_matter(host, loss, mask):
    is_masked, y = np.arange(4000) % 10 < 7, SIGNAL + NOISE
    weight = np.where(is_masked, mask, 1)
    errors = [
        np.abs(TRAINERS[host](loss, X, np.where(is_masked, x, y), weight, 40)(X) - SIGNAL).mean()
        for x in (y, -999_999)
    ]
    assert errors[1] < 1.1 * errors[0]


@each_host
@pytest.mark.parametrize(
    "loss", [fl.PoissonLogLink(), fl.TweedieLogLink(1.9), fl.GammaLogLink()], ids=repr
)
def test_a_log_link_spans_many_powers_of_ten(host, loss):
    y = np.exp(3 * SIGNAL) * np.random.default_rng(3).gamma(4, 0.25, 4000)
    scores = TRAINERS[host](loss, X[TRAIN], y[TRAIN], rounds=200)(X[TEST])
    deviance = fl.TweedieDeviance(loss._curvature().number)
    assert deviance(y[TEST], np.exp(scores)) < 0.3 * deviance(y[TEST], np.full(2000, y.mean()))


@each_host
def test_a_quantile_of_ratings_leaves_the_top_one(host):
    y, loss = np.clip(np.round(4 + 1.5 * (SIGNAL + NOISE)), 1, 5), fl.Quantile(0.9)
    assert held_out(loss, y, TRAINERS[host](loss, X[TRAIN], y[TRAIN])) < 0.8
