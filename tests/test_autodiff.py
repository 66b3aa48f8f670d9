"""The losses under PyTorch's and JAX's differentiation."""

import pickle
import subprocess
import sys
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax.test_util import check_grads

import fusedloss as fl
from fusedloss.adapters import jax as jax_adapter
from fusedloss.adapters import torch as torch_adapter
from linear_problems import PIECEWISE_LINEAR, SMOOTH, has_classes, problem

each_loss = pytest.mark.parametrize("loss", SMOOTH + PIECEWISE_LINEAR, ids=repr)
WEIGHT = np.arange(7.0)


def arrays(loss):
    y = problem(loss, 7)[1]
    return np.random.default_rng(0).normal(
        size=(7, 3) if has_classes(loss) else (7, len(loss._traits.levels) or 1)
    ).squeeze(), y


def has_two_derivatives(loss):
    return not has_classes(loss) and loss != fl.RootMeanSquaredError()


@each_loss
def test_gradcheck(loss):
    z, y = arrays(loss)
    scores = torch.tensor(z, requires_grad=True)
    for reduction in loss._traits.reductions:
        wrapped = torch_adapter.wrap(loss, reduction)

        def f(scores, wrapped=wrapped):
            return wrapped(scores, torch.tensor(y), torch.tensor(WEIGHT))

        np.testing.assert_array_equal(
            f(scores).detach(), loss(y, z, sample_weight=WEIGHT, reduction=reduction)
        )
        assert torch.autograd.gradcheck(f, scores)
        if has_two_derivatives(loss):
            assert torch.autograd.gradgradcheck(f, scores)
        else:
            with pytest.raises(NotImplementedError, match="not diagonal"):
                torch.autograd.functional.hessian(lambda scores: f(scores).sum(), scores)


@each_loss
def test_check_grads(loss):
    z, y = arrays(loss)
    with jax.enable_x64():
        for reduction in loss._traits.reductions[::2]:

            def f(scores, reduction=reduction):
                return jax_adapter.wrap(loss, reduction)(scores, y, WEIGHT)

            np.testing.assert_array_equal(
                f(z), loss(y, z, sample_weight=WEIGHT, reduction=reduction)
            )
            check_grads(f, (z,), order=1 + has_two_derivatives(loss), eps=1e-6)
        if not has_two_derivatives(loss):
            with pytest.raises(NotImplementedError, match="not diagonal"):
                jax.hessian(f)(z)


@pytest.mark.parametrize("loss", [fl.LogCosh(), fl.SoftmaxCrossEntropy()], ids=repr)
def test_torch_transforms(loss):
    z, y = map(torch.tensor, arrays(loss))
    f, (value, grad) = torch_adapter.wrap(loss), loss.value_and_grad(y, z)
    np.testing.assert_array_equal(torch.func.grad(f)(z, y), grad)
    np.testing.assert_array_equal(
        torch.func.vmap(torch.func.grad(f), (0, None))(torch.stack([2 * z, z]), y)[1], grad
    )
    scores = (
        z.T.clone().contiguous().T.requires_grad_() if z.ndim > 1 else z.clone().requires_grad_()
    )
    compiled = torch.compile(lambda scores: 3 * f(scores + 0, y), fullgraph=True)(scores)
    compiled.backward()
    assert compiled.item() == pytest.approx(3 * value)
    np.testing.assert_allclose(scores.grad, 3 * grad)
    assert pickle.loads(pickle.dumps(f))(z, y) == value


def test_torch_keeps_its_own_rules():
    z, f = torch.tensor([1.0, 3.0], requires_grad=True), torch_adapter.wrap("mse")
    value = f(z, [0, 0])
    for _ in range(3):
        value.backward(retain_graph=True)
    assert z.grad.tolist() == [3, 9]
    value = f(scores := 2 * z, [0, 0])
    scores += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        value.backward()


def test_jax_transforms():
    z, y = map(np.float32, arrays(loss := fl.LogCosh()))
    f, (value, grad, hess) = jax_adapter.wrap(loss), loss.value_grad_hess(y, z)
    values, grads = jax.jit(jax.vmap(jax.value_and_grad(f), (0, None)))(jnp.stack([2 * z, z]), y)
    assert (values[1], values.dtype) == (np.float32(value), np.float32)
    np.testing.assert_array_equal(grads[1], grad)
    np.testing.assert_array_equal(jax.hessian(f)(z, y), np.diag(hess))


def value_and_grad(host, loss, z, y, weight=None, dtype="float32"):
    if host == "jax":
        value, grad = jax.value_and_grad(jax_adapter.wrap(loss))(jnp.array(z, dtype), y, weight)
        assert value.dtype == grad.dtype == dtype
        return float(value), np.asarray(grad, float)
    scores = torch.tensor(z, dtype=getattr(torch, dtype), requires_grad=True)
    (value := torch_adapter.wrap(loss)(scores, y, weight)).backward()
    assert value.dtype == scores.dtype
    return value.item(), scores.grad.double().numpy()


each_host = pytest.mark.parametrize("host", ["torch", "jax"])


@each_host
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_nan_scores_propagate_where_they_count(host, dtype):
    value, grad = value_and_grad(host, "mse", [np.nan, np.nan, 3], [0, 0, 1], [1, 0, 1], dtype)
    np.testing.assert_array_equal([value, *grad], [np.nan, np.nan, 0, 2])
    assert value_and_grad(host, "mse", [np.nan, 3], [0, 1], [0, 1], dtype)[0] == 4
    loss, z = fl.SoftmaxCrossEntropy(ignore_index=-100), [[0, np.nan], [np.nan, 0], [0, 0]]
    np.testing.assert_array_equal(
        value_and_grad(host, loss, z, [0, -100, 1], None, dtype)[1],
        [[np.nan] * 2, [0, 0], [0.25, -0.25]],
    )


@each_host
def test_bad_input(host):
    wrap = (jax_adapter if host == "jax" else torch_adapter).wrap
    with pytest.raises(ValueError, match="y_true has shape"):
        wrap("mse")([1.0, 2.0], [1.0])
    with pytest.raises(TypeError, match="the order is"):
        wrap("hinge")([1], [0.5])
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match="must be a binary label"):
        value_and_grad(host, "hinge", [np.nan], [7])
    grad, one = (jax.grad, jnp.ones(1)) if host == "jax" else (torch.func.grad, torch.ones(1))
    with pytest.raises(NotImplementedError, match="only with respect to y_pred"):
        grad(wrap("mse"), argnums=1)(one, 2 * one)


def test_other_devices_are_refused(monkeypatch):
    with pytest.raises(TypeError, match="y_pred must be on the CPU, not on meta"):
        torch_adapter.wrap("mse")(torch.ones(1, device="meta"), [1])
    monkeypatch.setattr(jax, "devices", lambda: [types.SimpleNamespace(platform="gpu")])
    with pytest.raises(TypeError, match="must be on the CPU, not on a gpu"):
        jax.jit(jax_adapter.wrap("mse"))(jnp.ones(1), jnp.ones(1))


def test_importing_fusedloss_imports_no_host():
    hosts = {"dask", "duckdb", "jax", "lightgbm", "scipy", "sklearn", "torch", "xgboost"}
    program = "import sys, fusedloss.adapters; from fusedloss import *; print(*sys.modules)"
    assert hosts.isdisjoint(
        subprocess.check_output([sys.executable, "-c", program], text=True).split()
    )
