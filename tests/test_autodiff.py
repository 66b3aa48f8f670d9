"""The losses under PyTorch's and JAX's differentiation."""

import gc
import pickle
import subprocess
import sys
import types
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax.test_util import check_grads
from torch.fx.experimental.proxy_tensor import make_fx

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
        assert (value.dtype, grad.dtype) == ("float32", dtype)
        return float(value), np.asarray(grad, float)
    scores = torch.tensor(z, dtype=getattr(torch, dtype), requires_grad=True)
    (value := torch_adapter.wrap(loss)(scores, y, weight)).backward()
    assert value.dtype == torch.float32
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
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ["softmax_cross_entropy", "softmax_kl", "mse", "rmse"])
def test_a_loss_scale_multiplies_the_gradient_before_it_is_rounded(isa, host, dtype, name):
    rng, loss = np.random.default_rng(0), fl.get_loss(name)
    z, y = torch.tensor(rng.normal(size=(2, 40, 3001))).to(getattr(torch, dtype))
    y = rng.integers(3001, size=40) if name == "softmax_cross_entropy" else y.float().numpy()
    for reduction, size in zip(
        ["mean", *loss._traits.reductions[::2]], [-(2**17), 1e5, 0], strict=False
    ):
        value, slopes = loss.value_and_grad(y, z, reduction=reduction)
        scale = np.float32(size or rng.normal(size=value.shape))
        expected = torch.tensor((slopes.T * scale.T).T).to(z.dtype).float()
        if host == "jax":
            f = jax_adapter.wrap(loss, reduction)
            scores = jnp.array(z.float().numpy(), dtype)
            grad = np.float32(jax.vjp(lambda z, f=f: f(z, y), scores)[1](scale)[0])
        else:
            value = torch_adapter.wrap(loss, reduction)(scores := z.clone().requires_grad_(), y)
            grad = torch.autograd.grad(value, scores, torch.tensor(scale))[0].float()
        np.testing.assert_array_equal(grad, expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_every_half_precision_number_is_rounded_as_in_pytorch(isa, dtype):
    halves = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype).float()
    middles = (halves[1:] + halves[:-1]) / 2
    upstream = torch.cat([halves, middles, middles * (1 + 2**-23), torch.tensor([65520.0, 3.4e38])])
    z = torch.ones(len(upstream), dtype=dtype, requires_grad=True)
    torch_adapter.wrap("mae", "none")(z, torch.zeros(len(z))).backward(upstream)
    torch.testing.assert_close(z.grad, upstream.to(dtype), rtol=0, atol=0, equal_nan=True)


@each_host
@pytest.mark.parametrize(
    "loss", [fl.SoftmaxCrossEntropy(), fl.SoftmaxKL(), fl.Quantile([0.1, 0.5, 0.8])], ids=repr
)
def test_classes_on_another_axis(host, loss):
    z, y = np.random.default_rng(0).normal(size=(2, 4, 3, 3)).astype(np.float32)
    y = y if loss == fl.SoftmaxKL() else y.argmax(axis=1)
    wrap, tensor = (
        (jax_adapter.wrap, jnp.array) if host == "jax" else (torch_adapter.wrap, torch.tensor)
    )
    expected = loss(y.swapaxes(1, 2) if y.ndim == 3 else y, z.swapaxes(1, 2), reduction="none")
    got = wrap(loss, "none", axis=1)(tensor(z), tensor(y))
    np.testing.assert_allclose(got, expected.swapaxes(1, 2) if got.ndim == 3 else expected, 1e-7)
    with pytest.raises(ValueError, match="axis is 3, but y_pred has 3 axes"):
        wrap(loss, axis=3)(tensor(z), tensor(y))


def test_wrap_keeps_no_loss_alive_and_does_not_go_by_repr():
    class Anonymous(fl.Huber):
        def __repr__(self):
            return "a loss"

    wrapped, z = [torch_adapter.wrap(Anonymous(x)) for x in (1, 2)], torch.tensor([9.0])
    assert [torch.func.grad(f)(z, 0 * z).item() for f in wrapped] == [1, 2]
    jax.grad(jax_adapter.wrap(wrapped[0].loss))(jnp.ones(1), jnp.zeros(1))
    graph, loss = make_fx(wrapped[1])(z, 0 * z, z / 9), weakref.ref(wrapped[1].loss)
    del wrapped
    gc.collect()
    assert loss() is None
    assert graph(2 * z, 0 * z, z) == 34


TORCH_COMPOSITIONS = {
    "compile(grad)": lambda f, z: torch.compile(torch.func.grad(f), backend="aot_eager")(z),
    "compile(vmap)": lambda f, z: torch.compile(torch.vmap(f), backend="aot_eager")(z.expand(2, 3)),
    "make_fx": lambda f, z: make_fx(f)(z)(3 * z),
    "make_fx(grad)": lambda f, z: make_fx(torch.func.grad(f))(z)(3 * z),
    "backward of make_fx": lambda f, z: torch.autograd.functional.jacobian(make_fx(f)(z), 3 * z),
    "jit.trace": lambda f, z: torch.jit.trace(f, z)(3 * z),
    "jacfwd": lambda f, z: torch.func.jacfwd(f)(z),
    "hessian": lambda f, z: torch.func.hessian(f)(z),
    "batched": lambda f, z: torch.autograd.functional.jacobian(f, z, vectorize=True),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("name", TORCH_COMPOSITIONS)
def test_composed_torch_transforms(name):
    z, y, f = torch.tensor([0.5, -1, 2]), torch.ones(3), torch_adapter.wrap("log_cosh")
    pair = (lambda z: f(z, y)), (lambda z: (z - y).cosh().log().mean())
    torch.testing.assert_close(*(TORCH_COMPOSITIONS[name](each, z) for each in pair))


def test_nested_forward_mode_is_refused():
    with pytest.raises(NotImplementedError, match="cannot be nested"):
        torch.func.jacfwd(torch.func.jacfwd(torch_adapter.wrap("mse")))(
            torch.ones(2), torch.ones(2)
        )


JAX_COMPOSITIONS = """
import jax, jax.numpy as jnp, numpy as np
from fusedloss.adapters.jax import wrap

jax.config.update("jax_num_cpu_devices", 2)
z, y, P = jnp.arange(4.0), jnp.arange(4.0) ** 2, jax.sharding.PartitionSpec
mesh = jax.sharding.Mesh(np.array(jax.devices()), ("i",))

def results(f):
    def sharded(*specs):
        mean = lambda a, b: jax.lax.pmean(f(a, b), "i")
        return jax.grad(jax.shard_map(mean, mesh=mesh, in_specs=specs, out_specs=P()))

    scanned = jax.hessian(lambda w: jax.lax.map(lambda a: f(w * a, y), z[None]).sum())
    parts = sharded(P("i"), P("i"))(z, y), sharded(P(), P("i"))(z[:2], y), scanned(1.0)
    return np.hstack([*parts, jax.grad(jax.checkpoint(f))(z, y)])

expected = results(lambda a, b: jnp.log(jnp.cosh(a - b)).mean())
np.testing.assert_allclose(results(wrap("log_cosh")), expected, 1e-5, 1e-7)
"""


def test_composed_jax_transforms_on_two_devices():
    subprocess.run([sys.executable, "-c", JAX_COMPOSITIONS], check=True)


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
