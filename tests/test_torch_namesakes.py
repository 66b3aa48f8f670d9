"""The namesakes of PyTorch's cross-entropies give its results, on its own samples too."""

import copy
import functools
import itertools
import pickle

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.testing import assert_close

from fusedloss.adapters import torch as ours
from fusedloss.adapters._torch import criteria, head, tiles

NAMES = "cross_entropy", "binary_cross_entropy_with_logits", "linear_cross_entropy"
each_reduction = pytest.mark.parametrize("reduction", ["mean", "sum", "none"])


@pytest.fixture(autouse=True)
def small_sizes_run_on_the_kernels(monkeypatch):
    torch.manual_seed(0)
    for module, name, size in [
        (criteria, "LEAST_LOGITS", 1),
        (head, "LEAST_LOGITS", 1),
        (tiles, "TOKENS", 5),
        (tiles, "CLASSES", 4),
    ]:
        monkeypatch.setattr(module, name, size)


@pytest.fixture
def no_host(monkeypatch):
    monkeypatch.setattr(criteria, "_by_host", None)


def results(function, arguments, options, learnt=(0,)):
    """The value, and gradients under upstream factors of both signs."""
    arguments = [x.detach().requires_grad_(k in learnt) for k, x in enumerate(arguments)]
    leaves = [arguments[k] for k in learnt]
    if options.get("linear_bias") is not None:
        leaves.append(options["linear_bias"].detach().requires_grad_())
        options = options | {"linear_bias": leaves[-1]}
    value = function(*arguments, **options)
    upstream = (torch.arange(value.numel()) % 5 - 1.5).view(value.shape).to(value.dtype)
    return value, *torch.autograd.grad(value, leaves, upstream)


def assert_agree(name, *arguments, learnt=(0,), **options):
    got, expected = (
        results(getattr(x, name), arguments, options, learnt) for x in (ours, functional)
    )
    assert_close(got, expected, equal_nan=True)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_pytorchs_own_samples(name, dtype):
    from torch.testing._internal.common_methods_invocations import op_db

    (operator,) = (x for x in op_db if x.full_name == f"nn.functional.{name}")
    samples = list(operator.sample_inputs("cpu", dtype))
    assert len(samples) > 10
    for sample in samples:
        options = {key: x for key, x in sample.kwargs.items() if key != "options"}
        learnt = (0, 1) if name == "linear_cross_entropy" else (0,)
        assert_agree(name, sample.input, *sample.args, learnt=learnt, **options)


@each_reduction
@pytest.mark.parametrize("shape", [(33, 3), (9, 301), (3, 5, 17, 2), (2, 70_001)])
def test_every_option_of_cross_entropy(no_host, isa, shape, reduction):
    z, weight = torch.randn(shape).double(), torch.rand(shape[1]).double() * 3
    labels = torch.randint(shape[1], (shape[0], *shape[2:]))
    labels[0], weight[1] = -100, 0
    labels.view(-1)[-1] = 2
    targets = labels, torch.rand(shape).double() / 2
    for y, own, smoothing in itertools.product(targets, [None, weight], [0, 0.2]):
        assert_agree(
            "cross_entropy", z, y, weight=own, reduction=reduction, label_smoothing=smoothing
        )


@each_reduction
@pytest.mark.parametrize("tilts", [None, (), (1,), (7,), (5, 1), (3, 1, 1)], ids=str)
def test_every_option_of_the_binary_loss(no_host, isa, tilts, reduction):
    z, y = 5 * torch.randn(3, 5, 7), torch.rand(3, 5, 7).round(decimals=1)
    pos_weight = None if tilts is None else 9 * torch.rand(tilts)
    for weight in None, torch.rand(7), torch.rand(3, 1, 7), torch.tensor(0.5):
        assert_agree(NAMES[1], z, y, weight=weight, reduction=reduction, pos_weight=pos_weight)


@each_reduction
@pytest.mark.parametrize("learnt", [(0,), (1,), (0, 1), ()], ids=str)
@pytest.mark.parametrize("width", [3, 20])
def test_every_option_of_the_head(no_host, width, learnt, reduction):
    hidden, weights = torch.randn(13, width).double(), torch.randn(9, width).double()
    labels, bias = torch.randint(9, (13,)), torch.randn(9).double()
    for weight, smoothing, ignored in itertools.product([None, bias.exp()], [0, 0.2], [None, 2]):
        options = {"weight": weight, "label_smoothing": smoothing, "ignore_index": ignored}
        options |= {
            "reduction": reduction,
            "linear_bias": bias if smoothing or not learnt else None,
        }
        assert_agree(NAMES[2], hidden, weights, labels, learnt=learnt, **options)


def test_a_head_with_masked_classes_and_a_confident_token():
    hidden, weights, labels = torch.randn(6, 4), torch.randn(12, 4), torch.arange(6) % 4
    bias = torch.tensor([0.0] * 4 + [-torch.inf] * 5 + [0.0] * 3)
    assert_agree(NAMES[2], hidden, weights, labels, learnt=(0, 1), linear_bias=bias)
    loss = ours.linear_cross_entropy(torch.tensor([[50.0]]), torch.eye(9, 1), torch.tensor([0]))
    assert loss.item() == pytest.approx(8 * torch.e**-50, rel=1e-6)


@each_reduction
def test_what_the_kernels_refuse_is_as_in_pytorch(reduction):
    z, labels = torch.randn(6, 4), torch.arange(6) % 4
    agree = functools.partial(assert_agree, reduction=reduction)
    agree(NAMES[0], z, labels * 0 - 100)
    agree(NAMES[2], z, torch.randn(5, 4), labels * 0 - 100)
    agree(NAMES[0], z, labels, weight=-torch.ones(4))
    agree(NAMES[0], z, 3 * z)
    agree(NAMES[0], z, z.softmax(1), learnt=(0, 1))
    agree(NAMES[1], z, z.sign())
    for bad in torch.nan, torch.inf:
        z[2, 1] = bad
        agree(NAMES[0], z, labels)
        agree(NAMES[1], z, torch.ones(6, 4))
        assert not ours.linear_cross_entropy(z, torch.randn(5, 4), labels).isfinite()
    with pytest.raises(IndexError, match="Target 4 is out of bounds"):
        ours.cross_entropy(z, labels + 1)
    with pytest.raises(IndexError, match="Target -1 is out of bounds"):
        ours.linear_cross_entropy(z, z, labels - 1)
    assert ours.cross_entropy(z.to("meta"), labels.to("meta")).is_meta


def test_the_logits_may_change_after_the_loss():
    def gradient(lib, z):
        loss = lib.cross_entropy(logits := 2 * z, torch.arange(4))
        logits.zero_()
        return torch.autograd.grad(loss / 3, z)

    z = torch.randn(4, 5, requires_grad=True)
    assert_close(gradient(ours, z), gradient(functional, z))


def calls(lib):
    generator = torch.Generator().manual_seed(0)
    weights, labels = torch.randn(9, 6, generator=generator), torch.tensor([0, 5, -100, 2] * 2)
    soft = torch.rand(8, 6, generator=generator)
    return [
        lambda z: lib.cross_entropy(z, labels, soft[0], label_smoothing=0.1),
        lambda z: lib.cross_entropy(z.T.contiguous().T, labels, reduction="none").square().sum(),
        lambda z: lib.cross_entropy(z, labels * 0 - 100, reduction="sum") + z.square().sum(),
        lambda z: lib.binary_cross_entropy_with_logits(z, soft, pos_weight=soft[1]),
        lambda z: lib.linear_cross_entropy(z, weights * z[0], labels, label_smoothing=0.1),
    ]


def by_autograd(f, z):
    z = z.detach().requires_grad_()
    return (value := f(z)), torch.autograd.grad(value / 3, z)


def twice(f, z):
    value = f(z := z.detach().requires_grad_())
    return [torch.autograd.grad(value, z, retain_graph=True) for _ in range(2)]


TRANSFORMS = {
    "hessian": torch.autograd.functional.hessian,
    "batched": functools.partial(torch.autograd.functional.jacobian, vectorize=True),
    "func.hessian": lambda f, z: torch.func.hessian(f)(z),
    "vmap": lambda f, z: torch.vmap(torch.func.grad(f))(torch.stack([z, 2 * z])),
    "make_fx": lambda f, z: make_fx(f)(z)(2 * z),
    "compile": lambda f, z: by_autograd(torch.compile(f, backend="aot_eager", fullgraph=True), z),
    "compile(grad)": lambda f, z: torch.compile(torch.func.grad(f), backend="aot_eager")(z),
    "checkpoint": lambda f, z: by_autograd(
        functools.partial(torch.utils.checkpoint.checkpoint, f, use_reentrant=False), z
    ),
    "twice": twice,
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    z = torch.randn(8, 6)
    for pair in zip(calls(ours), calls(functional), strict=True):
        torch.compiler.reset()
        assert_close(*(TRANSFORMS[name](f, z) for f in pair))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_training_under_autocast_with_a_scaler(name, dtype):
    X, labels = torch.randn(200, 12), torch.randint(11, (200,))
    first = torch.nn.Sequential(torch.nn.Linear(12, 16), torch.nn.Tanh(), torch.nn.Linear(16, 11))

    def train(lib):
        model, scaler, losses = copy.deepcopy(first), torch.amp.GradScaler("cpu"), []
        optimiser = torch.optim.SGD(model.parameters(), 0.5)
        for _ in range(8):
            with torch.autocast("cpu", dtype):
                if name == "linear_cross_entropy":
                    loss = lib.linear_cross_entropy(
                        model[:2](X), model[2].weight, labels, linear_bias=model[2].bias
                    )
                else:
                    y = labels if name == "cross_entropy" else functional.one_hot(labels).float()
                    loss = getattr(lib, name)(model(X), y)
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
            losses.append(loss.detach())
        return losses, list(model.parameters()), scaler.get_scale()

    got, expected = train(ours), train(functional)
    assert expected[0][-1] < 0.99 * expected[0][0]
    assert_close(got, expected, rtol=1e-3, atol=torch.finfo(dtype).eps / 4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_precision_without_autocast_keeps_its_type(no_host, dtype):
    z, labels = torch.randn(9, 40).to(dtype), torch.arange(9)
    weight = torch.rand(40).to(dtype)
    for name, y in [(NAMES[0], labels), (NAMES[1], z.sigmoid())]:
        wide = z.float(), y if y is labels else y.float()
        for reduction, factor in [("none", 1), ("mean", 1), ("mean", 2 / 3)]:
            options = {"reduction": reduction} | ({"label_smoothing": 0.1} if y is labels else {})

            def scaled(lib, *given, name=name, factor=factor, options=options):
                loss = getattr(lib, name)(*given, weight.to(given[0].dtype), **options)
                return loss.double() * factor

            expected = results(functools.partial(scaled, functional), wide, {})
            got = results(functools.partial(scaled, ours), (z, y), {})
            assert_close(got[1], expected[1].to(dtype))
            assert getattr(ours, name)(z, y).dtype == dtype
            assert_close(got[0].to(dtype), expected[0].to(dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("function", [ours.cross_entropy, ours.wrap("softmax_cross_entropy")])
@pytest.mark.parametrize("part", [slice(1, None), slice(-2), (slice(None), slice(2, 5))], ids=str)
def test_a_slice_takes_no_second_buffer_and_stays_visible(function, part, dtype):
    leaf = torch.randn(9, 6, dtype=dtype)[1:].requires_grad_()

    def loss_of(z):
        return function(z, torch.arange(len(z)) % 3) / 3

    own = torch.autograd.grad(loss_of(z := leaf[part]), z)[0]
    expected = torch.zeros_like(leaf)
    expected[part] = own
    with torch.profiler.profile() as profile:
        loss_of(leaf[part]).backward()
    assert "aten::slice_backward" not in {event.name for event in profile.events()}
    assert_close(leaf.grad, expected, rtol=0, atol=0)

    leaf.grad, seen = None, []
    losses = loss_of(hooked := leaf[part]) + loss_of(retained := leaf[part])
    hooked.register_hook(seen.append)
    retained.retain_grad()
    (between := leaf.view(8, 6)).register_hook(seen.append)
    (losses + loss_of(between[part]) + loss_of((1 * leaf)[part])).backward()
    assert_close([*seen, retained.grad, leaf.grad], [expected, own, own, 4 * expected])


@pytest.mark.parametrize("name", ["CrossEntropyLoss", "BCEWithLogitsLoss"])
def test_the_modules_are_pytorchs(no_host, name):
    options = (
        {"label_smoothing": 0.1} if name == "CrossEntropyLoss" else {"pos_weight": torch.rand(5)}
    )
    options |= {"weight": torch.rand(5), "reduction": "sum"}
    own, theirs = (getattr(lib, name)(**options).double() for lib in (ours, torch.nn))
    own = pickle.loads(pickle.dumps(own))
    assert isinstance(own, type(theirs))
    assert_close(own.state_dict(), theirs.state_dict())
    z, y = torch.randn(8, 5).double(), torch.rand(8, 5).double()
    assert_close(own(z, y), theirs(z, y))
