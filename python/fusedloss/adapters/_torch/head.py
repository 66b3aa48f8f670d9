"""`linear_cross_entropy`: which way a call goes, and how autograd sees the tiles."""

from typing import Any

from fusedloss.adapters._torch import criteria, tensors, tiles
from fusedloss.adapters._torch.jobs import Options
from fusedloss.adapters._torch.tensors import torch, widened
from fusedloss.adapters._torch.tiles import Head, Sums

# Fewer take no more memory than the tiles would.
LEAST_LOGITS = 2 * tiles.TOKENS * tiles.CLASSES


def _no_autocast() -> Any:
    return torch.autocast("cpu", enabled=False)


def _check_labels(head: Head) -> None:
    if (is_stray := (head.labels < 0) | (head.labels >= len(head.weights))).any():
        raise IndexError(f"Target {head.labels[is_stray][0]} is out of bounds.")


def _whole_sums(head: Head) -> tuple[torch.Tensor, ...]:
    """From all the logits at once, for a gradient that is itself to be differentiated."""
    hidden, weights = head.hidden.to(head.dtype), head.weights.to(head.dtype)
    bias = None if head.bias is None else head.bias.to(head.dtype)
    logits, labels = (
        torch.nn.functional.linear(hidden, weights, bias).double(),
        head.labels[:, None],
    )
    own = logits.gather(1, labels)[:, 0]
    spread = 0 * own if head.factors is None else logits @ head.factors.double()
    return logits.scatter(1, labels, -torch.inf).logsumexp(1), own, spread


def _gradients_by_host(head: Head, upstream: Sums) -> Any:
    def sums(hidden: Any, weights: Any, bias: Any = None) -> Any:
        return _whole_sums(head._replace(hidden=hidden, weights=weights, bias=bias))

    return *torch.func.vjp(sums, *head[: 2 + (head.bias is not None)])[1](tuple(upstream)), None


def _forward(head: Head, room: Any, wants_hidden: bool) -> tuple[torch.Tensor, ...]:
    """The sums, and then what the backward pass needs."""
    _check_labels(head)
    with _no_autocast():
        sums, totals, slopes = tiles.forward(head, room, wants_hidden)
    return *sums, (totals - sums.others).exp(), slopes


def _backward(
    head: Head, upstream: Sums, shares: Any, slopes: Any, room: Any, wanted: Any
) -> list[torch.Tensor]:
    """The three gradients, of which those that are not wanted are empty."""
    gradients = [head.hidden.new_empty(0) for _ in wanted]
    with _no_autocast():
        if wanted[0]:
            gradients[0] = tiles.hidden_gradient(head, upstream, slopes)
        if wanted[1]:
            gradients[1] = _room_for(head.weights) if room is None else room
        if wanted[1] or wanted[2]:
            of_bias = tiles.head_gradients(head, upstream, shares, gradients[1], room is not None)
            gradients[2] = (
                of_bias.to(head.bias.dtype) if head.bias is not None and wanted[2] else gradients[2]
            )
    return gradients


def _room_for(weights: torch.Tensor) -> torch.Tensor:
    return tensors.empty_like(weights[:1, :1].expand(weights.shape))


def _differentiated(ctx: Any, upstream: Sums, run: Any) -> Any:
    *given, shares, slopes = ctx.saved_tensors
    head, wanted = Head(*given, ctx.dtype), ctx.needs_input_grad[:3]  # type: ignore[call-arg]
    if run is None:
        gradients = _gradients_by_host(head, upstream)
    else:
        gradients = run(head, upstream, shares, slopes, wanted)
    return [x if is_wanted else None for x, is_wanted in zip(gradients, wanted, strict=False)]


class _Eager(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *given: Any) -> Any:
        head, wanted = Head(*given), ctx.needs_input_grad
        ctx.dtype, ctx.room = head.dtype, _room_for(head.weights) if wanted[1] else None
        results = _forward(head, ctx.room, wanted[0])
        ctx.save_for_backward(*head[:5], *results[3:])
        return results[:3]

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> Any:
        room, ctx.room = ctx.room, None  # it serves one pass

        def run(head: Head, upstream: Sums, shares: Any, slopes: Any, wanted: Any) -> Any:
            return _backward(head, upstream, shares, slopes, room, wanted)

        is_plain = tensors.takes_shortcut(upstream[0])
        return *_differentiated(ctx, Sums(*upstream), run if is_plain else None), None, None, None


@torch.library.custom_op("fusedloss::head", mutates_args=(), device_types="cpu")
def _operator(
    hidden: torch.Tensor,
    weights: torch.Tensor,
    bias: torch.Tensor | None,
    labels: torch.Tensor,
    factors: torch.Tensor | None,
    dtype: torch.dtype,
    wants_hidden: bool,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    """For compiled code, where no gradient may be written to before its time."""
    return _forward(Head(hidden, weights, bias, labels, factors, dtype), None, wants_hidden)  # type: ignore[return-value]


@torch.library.custom_op("fusedloss::head_backward", mutates_args=(), device_types="cpu")
def _backward_operator(
    hidden: torch.Tensor,
    weights: torch.Tensor,
    bias: torch.Tensor | None,
    labels: torch.Tensor,
    factors: torch.Tensor | None,
    dtype: torch.dtype,
    upstream: list[torch.Tensor],
    shares: torch.Tensor,
    slopes: torch.Tensor,
    wanted: list[bool],
) -> list[torch.Tensor]:
    head = Head(hidden, weights, bias, labels, factors, dtype)
    return _backward(head, Sums(*upstream), shares, slopes, None, wanted)


@_operator.register_fake
def _shapes(hidden: Any, weights: Any, *others: Any) -> Any:
    (dtype, wants_hidden), count = others[-2:], hidden.shape[0]
    columns = (weights.shape[0] + tiles.CLASSES - 1) // tiles.CLASSES
    sums = [hidden.new_empty(x, dtype=torch.float64) for x in (*[count] * 3, (columns, count))]
    return *sums, hidden.new_empty(hidden.shape if wants_hidden else 0, dtype=widened(dtype))


@_backward_operator.register_fake
def _gradient_shapes(*arguments: Any) -> Any:
    pairs = zip(arguments[:3], arguments[-1], strict=True)
    return [
        x.new_empty(x.shape) if is_wanted else arguments[0].new_empty(0) for x, is_wanted in pairs
    ]


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.dtype = inputs[5]
    ctx.save_for_backward(*inputs[:5], *output[3:])


def _compiled_backward(ctx: Any, *upstream: Any) -> Any:
    def run(head: Head, upstream: Sums, shares: Any, slopes: Any, wanted: Any) -> Any:
        return _backward_operator(*head, list(upstream), shares, slopes, list(wanted))

    sums = Sums(*upstream[:3])
    return *_differentiated(ctx, sums, None if torch.is_grad_enabled() else run), *[None] * 4


_operator.register_autograd(_compiled_backward, setup_context=_remember)


def _sums(head: Head) -> Any:
    if tensors.is_compiling():
        return _operator(*head, not criteria.are_constant(head.hidden))[:3]
    if criteria.are_constant(*head[:3]):
        with torch.no_grad():
            return _forward(head, None, False)[:3]
    return _Eager.apply(*head)  # type: ignore[no-untyped-call]


def _by_tiles(head: Head, weight: Any, options: Options) -> torch.Tensor:
    _, reduction, ignored, smoothing = options
    classes, counts = head.weights.shape[0], head.labels != ignored
    if smoothing:
        factors = head.weights.new_ones(classes) if weight is None else weight
        head = head._replace(factors=factors.to(widened(head.dtype)))
    # Padding is not worth its products, but a compiled graph needs its shapes in advance.
    if drops := not tensors.is_compiling() and bool(counts.any() and not counts.all()):
        head = head._replace(hidden=head.hidden[counts], labels=head.labels[counts])
    else:
        head = head._replace(labels=head.labels.where(counts, 0))
    others, own, spread = _sums(head)
    shares = torch.ones_like(own) if weight is None else weight[head.labels].double()
    losses = shares * torch.logaddexp(others - own, own.new_zeros(()))
    if head.factors is not None:
        evened = head.factors.double().sum() * torch.logaddexp(others, own) - spread
        losses = (1 - smoothing) * losses + smoothing / classes * evened
    if not drops:
        losses, shares = losses.where(counts, 0), shares.where(counts, 0)
    if reduction == "none":
        return losses.new_zeros(counts.shape).masked_scatter(counts, losses) if drops else losses
    return losses.sum() / (shares.sum() if reduction == "mean" else 1)


def _takes_tiles(hidden: Any, weights: Any, bias: Any, labels: Any, weight: Any) -> bool:
    is_large = hidden.shape[0] * weights.shape[0] >= LEAST_LOGITS and hidden.shape[1] > 0
    has_labels = labels.dtype is torch.int64 and labels.shape == hidden.shape[:1]
    return bool(
        is_large
        and has_labels
        and (tensors.is_eager() or tensors.is_compiling())
        and criteria.result_type(hidden, weights, bias, weight)
        and criteria.are_constant(weight)
        and (weight is None or weight.shape == weights.shape[:1])
    )


def evaluated(
    hidden: Any,
    weights: Any,
    bias: Any,
    target: Any,
    weight: Any,
    reduction: str,
    ignore_index: int | None,
    label_smoothing: float,
) -> torch.Tensor:
    is_simple = (
        all(tensors.is_plain(x) for x in (hidden, weights, target))
        and hidden.ndim == weights.ndim == 2
        and hidden.shape[1] == weights.shape[1]
        and (bias is None or bias.shape == weights.shape[:1])
        and (target.ndim == 1 or ignore_index is None)
    )
    if not is_simple:
        return torch.nn.functional.linear_cross_entropy(
            hidden,
            weights,
            target,
            linear_bias=bias,
            weight=weight,
            reduction=reduction,
            ignore_index=ignore_index,
            label_smoothing=label_smoothing,
        )
    ignored = -100 if ignore_index is None else ignore_index
    options = Options(False, reduction, ignored, label_smoothing)
    if not (criteria.are_ordinary(options) and _takes_tiles(hidden, weights, bias, target, weight)):
        logits = torch.nn.functional.linear(hidden, weights, bias)
        return criteria.evaluated(options, logits, target, weight, None)
    dtype = result = hidden.dtype
    if torch.is_autocast_enabled("cpu") and dtype is not torch.float64:
        dtype, result = torch.get_autocast_dtype("cpu"), torch.float32
    return _by_tiles(Head(hidden, weights, bias, target, None, dtype), weight, options).to(result)
