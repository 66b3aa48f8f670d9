"""The logits of a linear head, a tile at a time: the host's products around our softmax.

The forward pass also finds the hidden states' gradient, but for a factor on each row. The backward
pass needs each tile's probabilities again. As many as fit wait in the part of the weights' gradient
that they will become, and the others are made anew.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fusedloss._inputs.arrays import repeated
from fusedloss._inputs.outputs import Scaled
from fusedloss._native import core
from fusedloss._native.kernels import Vouched
from fusedloss.adapters._torch.tensors import array_of, torch, widened

TOKENS, CLASSES = 1024, 2048
_LOG_SUM_EXP = core.multiclass_kernel("LogSumExp", (), (), None, 0.0, None)
_FALSE = np.zeros((), bool)


class Sums(NamedTuple):
    """For each token, in float64. Its label's logit stays apart, for a confident loss's digits."""

    others: torch.Tensor  # the log-sum-exp of the other logits
    own: torch.Tensor
    spread: torch.Tensor  # the sum of all its logits, each times its class's factor


class Head(NamedTuple):
    """The products are of type `dtype`. `factors` is None where the spread is not wanted."""

    hidden: torch.Tensor
    weights: torch.Tensor
    bias: torch.Tensor | None
    labels: torch.Tensor
    factors: torch.Tensor | None
    dtype: torch.dtype


class _Tile(NamedTuple):
    tokens: slice
    classes: slice
    weights: torch.Tensor
    logits: torch.Tensor
    waiting: torch.Tensor  # room for the probabilities of its first tokens


def _columns(head: Head, room: torch.Tensor | None) -> Iterator[list[_Tile]]:
    """The tiles of each run of classes. `room` is shaped like the weights, and contiguous."""
    (count, width), classes = head.hidden.shape, len(head.weights)
    waiting = 0 if room is None else min(count, width * room.itemsize // head.dtype.itemsize)
    scratch = head.hidden.new_empty(min(TOKENS, count) * CLASSES, dtype=head.dtype)
    for first in range(0, classes, CLASSES):
        own = slice(first, min(first + CLASSES, classes))
        weights, tiles = head.weights[own].to(head.dtype), []
        memory = scratch if room is None else room[own].view(-1).view(head.dtype)
        kept = memory[: waiting * len(weights)].view(waiting, len(weights))
        for begin in range(0, count, TOKENS):
            tokens = slice(begin, min(begin + TOKENS, count))
            logits = scratch[: (tokens.stop - begin) * len(weights)].view(-1, len(weights))
            tiles.append(_Tile(tokens, own, weights, logits, kept[tokens]))
        yield tiles


def _labelled(head: Head, tokens: slice, classes: slice) -> tuple[torch.Tensor, torch.Tensor]:
    """The tokens whose label is among the classes, and its place there."""
    places = head.labels[tokens] - classes.start
    rows = ((places >= 0) & (places < classes.stop - classes.start)).nonzero()[:, 0]
    return rows, places[rows]


def _fill(head: Head, tile: _Tile, own: torch.Tensor | None) -> None:
    """With the logits, but for the labels', which go to `own`."""
    hidden = head.hidden[tile.tokens].to(head.dtype)
    if head.bias is None:
        torch.mm(hidden, tile.weights.T, out=tile.logits)
    else:
        torch.addmm(head.bias[tile.classes].to(head.dtype), hidden, tile.weights.T, out=tile.logits)
    places = _labelled(head, tile.tokens, tile.classes)
    if own is not None:
        own[tile.tokens][places[0]] = tile.logits[places].double()
    tile.logits[places] = -torch.inf


def _softmax(head: Head, tile: _Tile, own: torch.Tensor | None, order: int) -> torch.Tensor:
    """The log-sum-exp of each row. For an order of 1, the tile is left with the probabilities."""
    _fill(head, tile, own)
    z = array_of(tile.logits)
    out = None if order == 0 else z if z.itemsize > 2 else Scaled(z, np.ones((), np.float32))
    try:
        results = _LOG_SUM_EXP(order, repeated(_FALSE, z.shape[:1]), z, None, "none", out, Vouched)
    except core.InvalidInput:  # a row is all masked here, or holds NaN
        _fill(head, tile, None)
        totals = tile.logits.to(widened(head.dtype)).logsumexp(1)
        tile.logits.copy_((tile.logits - totals.nan_to_num(torch.nan, neginf=0)[:, None]).exp())
        return totals
    return torch.from_numpy(results[0] if order else results)


def _restore(head: Head, tile: _Tile) -> None:
    """The probabilities, for the backward pass."""
    count = len(tile.waiting)
    tile.logits[:count] = tile.waiting
    if count < len(tile.logits):
        tokens = slice(tile.tokens.start + count, tile.tokens.stop)
        _softmax(head, tile._replace(tokens=tokens, logits=tile.logits[count:]), None, 1)


def _sum_of_weights(head: Head, factors: torch.Tensor) -> torch.Tensor:
    parts = zip(torch.split(factors, CLASSES), torch.split(head.weights, CLASSES), strict=True)
    return torch.stack([x @ weights.to(x.dtype) for x, weights in parts]).sum(0)


def forward(
    head: Head, room: torch.Tensor | None, wants_hidden: bool
) -> tuple[Sums, torch.Tensor, torch.Tensor]:
    """Also gives each tile's log-sum-exp, and the gradient of `others` in the hidden states."""
    hidden, count, wide = head.hidden, len(head.labels), widened(head.dtype)
    # The start is finite, so that a masked tile has a share of 0 and not NaN.
    others = hidden.new_full((count,), -1e300, dtype=torch.float64)
    sums = Sums(others, torch.empty_like(others), torch.zeros_like(others))
    totals = hidden.new_empty((-(-len(head.weights) // CLASSES), count), dtype=wide)
    slopes = hidden.new_zeros(hidden.shape if wants_hidden else 0, dtype=wide)
    scratch = torch.empty_like(slopes[:TOKENS], dtype=head.dtype)
    for column, tiles in zip(totals, _columns(head, room), strict=True):
        for tile in tiles:
            order = int(wants_hidden or room is not None)
            total = column[tile.tokens] = _softmax(head, tile, sums.own, order)
            tile.waiting.copy_(tile.logits[: len(tile.waiting)])
            before = others[tile.tokens]
            after = torch.logaddexp(before, total)
            if wants_hidden:
                kept, share = ((x - after).exp().to(wide)[:, None] for x in (before, total))
                part = torch.mm(tile.logits, tile.weights, out=scratch[: len(tile.logits)])
                slopes[tile.tokens].mul_(kept).addcmul_(part, share)
            before.copy_(after)
    if head.factors is not None:
        sums.spread.copy_(hidden.to(wide) @ _sum_of_weights(head, head.factors))
        if head.bias is not None:
            sums.spread.add_(head.factors @ head.bias.to(wide))
    return sums, totals, slopes


def hidden_gradient(head: Head, upstream: Sums, slopes: torch.Tensor) -> torch.Tensor:
    others, own, spread = (x.to(slopes.dtype) for x in upstream)
    gradient = (slopes * others[:, None]).addcmul_(head.weights[head.labels], own[:, None])
    if head.factors is not None:
        gradient.addr_(spread, _sum_of_weights(head, head.factors))
    return gradient.to(head.hidden.dtype)


def head_gradients(
    head: Head, upstream: Sums, shares: torch.Tensor, gradient: torch.Tensor, is_room: bool
) -> torch.Tensor:
    """Sets the weights' `gradient` unless it is empty, and returns the bias's.

    `shares` is each tile's part of the others' probability.
    """
    wide, width = widened(head.dtype), head.hidden.shape[1] if gradient.numel() else 0
    own, spread = upstream.own.to(wide), upstream.spread.to(wide)
    hidden = head.hidden[:, :width].to(wide)
    of_bias, pooled = hidden.new_zeros(len(head.weights)), spread @ hidden
    scratch, of_tokens = (hidden.new_empty(x, width) for x in (CLASSES, min(TOKENS, len(hidden))))
    for share, tiles in zip(shares, _columns(head, gradient if is_room else None), strict=True):
        classes, pulls = tiles[0].classes, (share * upstream.others).to(wide)
        # Sums of half precision are made wide, and later tiles may still wait in the gradient.
        is_direct = (
            width > 0 and head.dtype is wide and (len(tiles) == 1 or not len(tiles[1].waiting))
        )
        part = gradient[classes] if is_direct else scratch[: len(tiles[0].weights)]
        for k, tile in enumerate(tiles):
            _restore(head, tile)
            pulled = of_tokens[: len(tile.logits)]
            torch.mul(hidden[tile.tokens], pulls[tile.tokens, None], out=pulled)
            if head.dtype is wide:
                part.addmm_(tile.logits.T, pulled, beta=int(k > 0))
            else:
                (part.add_ if k else part.copy_)(tile.logits.T @ pulled.to(head.dtype))
            if head.bias is not None:
                of_bias[classes] += pulls[tile.tokens].to(head.dtype) @ tile.logits
        rows, places = _labelled(head, slice(None), classes)
        part.index_add_(0, places, hidden[rows] * own[rows, None])
        if head.factors is not None:
            part.addr_(head.factors[classes], pooled)
        if width and not is_direct:
            gradient[classes] = part
    of_bias.index_add_(0, head.labels, own)
    return of_bias if head.factors is None else of_bias + head.factors * spread.sum()
