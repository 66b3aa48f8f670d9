"""The best constant prediction, by each way that a loss may name as its `constant`."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs import Array, scans
from fusedloss._inputs.arrays import Input, as_input, repeated
from fusedloss._inputs.domains import FINITE, PROBABILITY
from fusedloss._inputs.errors import Search
from fusedloss._inputs.frames import check_aligned
from fusedloss._inputs.weights import read_weights
from fusedloss._loss.searches import lowest_of, quantile, zero_of
from fusedloss._loss.traits import HARD_LABELS, SOFT_LABELS, Constant, Curvature, Described, Pieces


class Samples(NamedTuple):
    """Valid targets, their weights and offsets: flat, and without those of weight 0."""

    y: Array
    weight: Array | None
    offset: Array | None

    def mean(self, values: Array) -> float:
        if self.weight is None:
            return float(np.add.reduce(values, dtype=float)) / len(values)
        return float(np.add.reduce(values * self.weight) / np.add.reduce(self.weight))

    def less_offset(self, values: Array) -> Array:
        return values if self.offset is None else values - self.offset

    def scores(self, constant: Any, out: Array | None = None) -> Array:
        if self.offset is None:
            return (
                constant
                if isinstance(constant, np.ndarray)
                else repeated(np.array(constant, float), self.y.shape)
            )
        return np.add(self.offset, constant, out=out)  # type: ignore[no-any-return]


def _constant_of(loss: Described, shift: Input | None) -> Constant:
    if isinstance(constant := loss._traits.constant, str):
        raise ValueError(f"{loss!r} has no best constant: {constant}")
    if shift is not None and not constant.takes_offsets:
        raise ValueError(f"{loss!r} has a best constant only without an offset")
    return constant


def best_constant(loss: Described, y_true: object, sample_weight: object, offset: object) -> Any:
    traits = loss._traits
    y, shift = as_input("y_true", y_true), None if offset is None else as_input("offset", offset)
    if sample_weight is not None or offset is not None:
        check_aligned({"y_true": y_true, "sample_weight": sample_weight, "offset": offset})
    constant = _constant_of(loss, shift)
    if traits.classes:
        return constant.find(loss, y, sample_weight, shift)
    weight = None if sample_weight is None else read_weights(sample_weight, y.shape)
    if levels := traits.levels:
        has_columns = shift is not None and shift.shape == (*y.shape, len(levels))
        shifts = [
            shift.part(np.s_[..., k]) if shift and has_columns else shift
            for k in range(len(levels))
        ]
        return np.array(
            [best_constant(own, y, weight, x) for own, x in zip(levels, shifts, strict=True)]
        )

    # Hard labels have a rule that no interval states, and so has a soft label of -1.
    domain = PROBABILITY if traits.family.targets is SOFT_LABELS else traits.family.targets
    mean = None if domain is HARD_LABELS else loss._mean_within(y, weight, domain)
    if mean is None:
        loss._evaluate(0, y, np.broadcast_to(0.5, y.shape), weight, "mean", None)
    elif shift is None and constant.of_mean and (found := constant.of_mean(mean)) is not None:
        return found
    return float(constant.find(loss, _counted(y, weight, shift)))


def best_constants(
    loss: Described, y: Input, weight: Array | None, shift: Input, parts: list[Array]
) -> Array:
    """Of some parts of the rows, each with weight. The loss has checked all of them together."""
    constant, has_masks = _constant_of(loss, shift), y.mask is not None or shift.mask is not None
    is_plain = (
        not (has_masks or loss._traits.has_columns) and len(y.shape) == 1 and shift.shape == y.shape
    )
    if not is_plain or not np.isfinite(offsets := shift.floats()).all():
        weights = [None if weight is None else weight[rows] for rows in parts]
        pairs = zip(parts, weights, strict=True)
        return np.array(
            [best_constant(loss, y.part(rows), own, shift.part(rows)) for rows, own in pairs]
        )
    targets, found = y.floats(), []
    for rows in parts:
        counted = rows if weight is None else rows[weight[rows] > 0]
        own = None if weight is None else weight[counted] / weight[counted].max()
        found.append(constant.find(loss, Samples(targets[counted], own, offsets[counted])))
    return np.array(found, float)


def _counted(y: Input, given: Input | None, shift: Input | None) -> Samples:
    values = y.floats().ravel()
    weight = None if given is None else given.spread(y.shape).floats().ravel()
    counts: Any = np.s_[:]
    if weight is not None or y.mask is not None:
        lightest, heaviest = (1.0, 1.0) if weight is None else scans.ends_of(weight)
        if y.mask is not None or not lightest > 0:
            counts = (values == values) & (True if weight is None else weight > 0)
        weight = None if weight is None else weight[counts] / heaviest
    if shift is None:
        return Samples(values[counts], weight, None)
    if shift.shape != () and (shift.shape[:1] != y.shape[:1] or shift.values.size != values.size):
        raise ValueError(f"offset has shape {shift.shape} but y_true has shape {y.shape}")
    offsets = shift.floats().ravel()
    offsets = (offsets if shift.shape else np.broadcast_to(offsets, values.shape))[counts]
    if not np.isfinite(offsets).all():
        Search().check(shift, FINITE)
    return Samples(values[counts], weight, offsets)


def closed_form(find: Callable[[Samples], float], takes_offsets: bool) -> Constant:
    return Constant(lambda _, samples: find(samples), takes_offsets, None)


MEAN = Constant(lambda _, of: of.mean(of.less_offset(of.y)), True, float)
PLAIN_MEAN = MEAN._replace(takes_offsets=False)


def clipped_share(eps: float) -> Constant:
    def of_mean(mean: float) -> float:
        return min(max(mean, eps), 1 - eps)

    return Constant(lambda _, of: of_mean(of.mean(np.maximum(of.y, 0))), False, of_mean)


def _log(mean: float) -> float:
    return math.log(mean) if mean > 0 else -math.inf


def _log_of_mean(loss: Described, of: Samples) -> float:
    """The slope is 0 where exp(c) = mean(y exp(b offset)) / mean(exp((b + 1) offset))."""
    if of.offset is None:
        return _log(of.mean(of.y))
    assert isinstance(loss._traits.curvature, Curvature)
    b, offset = 1 - loss._traits.curvature.number, of.offset

    def log_mean(factors: Any, exponents: Array) -> float:
        peak = float(exponents.max(initial=-math.inf, where=factors != 0))
        return _log(of.mean(factors * np.exp(np.minimum(exponents - peak, 0)))) + peak

    return log_mean(of.y, b * offset) - log_mean(1.0, (b + 1) * offset)


LOG_MEAN = Constant(_log_of_mean, True, _log)


@functools.lru_cache(64)
def _kinks_of(pieces: Pieces) -> tuple[list[float], list[float]]:
    """Their places, and the rise in slope at each."""
    rises = [b - a for a, b in itertools.pairwise(pieces[0])]
    steps = zip(itertools.pairwise(pieces[1]), rises, strict=True)
    return [(a - b) / rise for (a, b), rise in steps], rises


def _at_a_kink(loss: Described, of: Samples) -> float:
    """The slope starts below 0, and each kink adds its weight times the change in slope there."""
    pieces = loss._traits.pieces
    assert pieces
    (kinks, rises), slopes = _kinks_of(pieces), pieces[0]
    start, y = -slopes[0], of.y
    if loss._traits.has_labels:
        positive = of.mean(y > 0)
        start = positive * start + (1 - positive) * slopes[-1]
        places = [np.where(y > 0, kink, -kink) + 0.0 for kink in kinks]
    else:
        places = [y + kink if kink else y for kink in kinks]
    places, weight = list(map(of.less_offset, places)), of.weight
    if len(kinks) > 1 and (weight is not None or len(set(rises)) > 1):
        weight = np.outer(rises, np.ones(len(y)) if weight is None else weight).ravel()
    values = np.concatenate(places) if len(kinks) > 1 else places[0]
    return quantile(values, weight, start / sum(rises))


AT_A_KINK = Constant(_at_a_kink, True, None)


def _log_odds(loss: Described, of: Samples) -> float:
    """Of the two classes' shares of the cost at a score of 0."""
    positive = of.mean(of.y if of.y.min() >= 0 else np.maximum(of.y, 0))
    negative = 1 - positive if positive < 0.99 else of.mean(1 - np.maximum(of.y, 0))
    of_negative, of_positive = loss._evaluate(0, np.arange(2.0), np.zeros(2), None, "none", None)
    if positive * of_positive == 0 or negative * of_negative == 0:
        return math.inf if positive * of_positive else -math.inf
    return math.log(positive / negative * (of_positive / of_negative))


def _zero_of_slope(loss: Described, of: Samples, start: float, reach: float) -> float:
    terms = np.empty((3, len(of.y)))
    grad, hess, sizes = terms

    def slope(constant: float) -> tuple[float, float]:
        """And the Hessian. A slope within rounding of 0 is 0."""
        if of.offset is None:
            grad.fill(constant)
        else:
            np.add(of.offset, constant, out=grad)
        loss._evaluate(2, of.y, grad, of.weight, "mean", (grad, hess))
        np.abs(grad, out=sizes)
        total, bend, size = np.add.reduce(terms, 1).tolist()
        return 0.0 if abs(total) < 2e-15 * size else total, bend

    return zero_of(slope, start, reach)


def _span(values: Array) -> float:
    lowest, highest = scans.ends_of(values)
    return highest - lowest


def _local_search(loss: Described, of: Samples) -> float:
    traits = loss._traits
    start = _log_odds(loss, of) if traits.is_asymptotic else of.mean(of.y)
    reach = 1.0 if traits.has_labels else _span(of.less_offset(of.y))
    if math.isinf(start):
        return start
    shift = 0.0 if of.offset is None else float(of.offset.mean())
    return _zero_of_slope(loss, of, start - shift, reach or abs(start) or 1.0)


def _global_search(loss: Described, of: Samples) -> float:
    """For a loss that rises with the size of the residual, or falls with the margin.

    Where its Hessian is positive it must have one peak, which for a residual lies at 0. So in any
    interval, a sample's loss is least nearest its `ideal` constant, and its Hessian is greatest
    nearest its `peak`.
    """
    if loss._traits.has_labels:
        if of.offset is None:  # then all of a class are one sample
            of = Samples(np.arange(2.0), np.array([of.mean(of.y <= 0), of.mean(of.y > 0)]), None)
        if math.isinf(start := _local_search(loss, of)):
            return start
        # Past these margins, a loss is as good as straight or 0.
        margins, signs = np.linspace(-40, 40, 1601), np.where(of.y > 0, 1.0, -1.0)
        hessians = loss._evaluate(2, np.ones_like(margins), margins, None, "none", None)[2]
        ideal, peak = signs * math.inf, of.less_offset(signs * margins[hessians.argmax()])
        low, high = min(start, peak.min() - 40), max(start, peak.max() + 40)
    else:
        ideal = peak = of.less_offset(of.y)
        of, low, high = Samples(ideal, of.weight, None), ideal.min(), ideal.max()
    grad, hess = np.empty_like(of.y), np.empty_like(of.y)

    def cost(constants: Any) -> Any:
        return loss._evaluate(0, of.y, of.scores(constants), of.weight, "mean", None)

    def bounds(a: float, b: float) -> tuple[float, float]:
        scores = peak.clip(a, b, out=grad)
        scores = scores if of.offset is None else of.scores(scores, grad)
        value = loss._evaluate(2, of.y, scores, of.weight, "mean", (grad, hess))[0]
        most_hessian = float(np.maximum(hess, 0, out=hess).sum())
        return value if ideal is peak else cost(ideal.clip(a, b)), most_hessian

    point, reach = lowest_of(cost, bounds, float(low), float(high), peak[:: len(peak) // 999 + 1])
    polished = _zero_of_slope(loss, of, point, reach) if reach else point
    return polished if cost(polished) <= cost(point) * (1 + 1e-14) else point


# The first is for a convex loss alone.
LOCAL_SEARCH = Constant(_local_search, True, None)
GLOBAL_SEARCH = Constant(_global_search, True, None)
LOG_ODDS = Constant(
    lambda loss, of: (_log_odds if of.offset is None else _local_search)(loss, of),
    True,
    # Near 1, the negative class's share has lost digits.
    lambda mean: _log(mean / (1 - mean)) if mean < 0.99 else None,
)
