"""Losses as values: equality, names and pickles."""

import copy
import inspect
import pickle

import numpy as np
import pytest

import fusedloss as fl
from fusedloss._names import CLASSES

each_loss_class = pytest.mark.parametrize("name", CLASSES)


@each_loss_class
def test_a_loss_is_a_value(name):
    for lib in (fl, fl.reference):
        loss = getattr(lib, CLASSES[name].__name__)()
        for twin in (
            type(loss)(),
            copy.deepcopy(loss),
            pickle.loads(pickle.dumps(loss)),
            eval(repr(loss), vars(lib)),
        ):
            assert twin == loss
            assert hash(twin) == hash(loss)
        assert b"_core" not in pickle.dumps(loss)
        with pytest.raises(AttributeError, match="immutable"):
            loss.delta = 2


@each_loss_class
def test_the_reference_shares_signature_and_docs(name):
    fused = CLASSES[name]
    twin = getattr(fl.reference, fused.__name__)
    assert inspect.signature(twin) == inspect.signature(fused)
    assert twin.__doc__ == fused.__doc__ != fl.Loss.__doc__
    assert fl.get_loss(name) == getattr(fl, fused.__name__)()


def test_parameters_tell_losses_apart():
    assert fl.Huber(2) == fl.Huber(np.float32(2)) != fl.Huber(3)
    assert fl.Huber(2) != fl.PseudoHuber(2)
    assert repr(fl.Focal(alpha=0.25)) == "Focal(gamma=2.0, alpha=0.25)"
    assert fl.Huber(2).delta == 2


@pytest.mark.parametrize(
    ("stored", "loss"),
    [
        (b"cfusedloss.losses\nFocal\n(F1.5\nF0.25\ntR.", fl.Focal(1.5, 0.25)),
        (b"cfusedloss.losses\nLogistic\n(tR.", fl.Logistic()),
        (b"cfusedloss.reference.pointwise\nHuber\n(F2.0\ntR.", fl.reference.Huber(2)),
    ],
)
def test_stored_pickles_open(stored, loss):
    assert pickle.loads(stored)([1], [0.5]) == loss([1], [0.5])
    assert pickle.loads(stored) == loss


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("mse", fl.SquaredError()),
        ("RMSE", fl.RootMeanSquaredError()),
        ("mae", fl.AbsoluteError()),
        ("huber:delta=2", fl.Huber(2)),
        ("focal: gamma=1, alpha=0.25", fl.Focal(1, 0.25)),
        ("focal:alpha=None", fl.Focal()),
    ],
)
def test_get_loss(name, loss):
    assert fl.get_loss(name) == loss


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("poisson", "'poisson_log_link' for raw scores or 'tweedie_deviance:power=1' for means"),
        ("log_loss", "'logistic' for raw scores or 'binary_cross_entropy' for probabilities"),
        ("hubert", "unknown loss 'hubert'.*huber"),
        ("huber:width=2", "no parameter 'width'; it takes: delta"),
        ("huber:delta", "delta must be a number"),
        ("huber:delta=1,delta=2", "given twice"),
        ("huber:delta=1/2", "delta must be a real number"),
        ("huber:delta=-1", "delta must be finite and > 0"),
    ],
)
def test_bad_names(name, message):
    with pytest.raises(ValueError, match=message):
        fl.get_loss(name)
