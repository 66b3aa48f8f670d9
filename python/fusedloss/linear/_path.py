"""A path of penalty strengths, each fit starting from the last, with cross-validation."""

import numbers
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fusedloss._inputs import Array, domains
from fusedloss.linear._fitting import Fitter
from fusedloss.linear._problem import Solution
from fusedloss.linear.blocks import Blocks
from fusedloss.linear.results import Path
from fusedloss.linear.rows import Rows, normalised
from fusedloss.penalties import L2, Penalty


def default_strengths(fitter: Fitter, penalty: Penalty, count: int) -> Array:
    """From where the coefficients all but vanish, to where the penalty barely touches any."""
    problems = fitter.problems
    problem, factors = problems[0], penalty._multipliers * np.ones(problems[0].width - 1)
    counts = (problem.inverse_scale[:-1] > 0) & (factors > 0)
    if not counts.any():
        return np.geomspace(1, 1e-3, count)
    scales, factors = 1 / problem.inverse_scale[:-1][counts], factors[counts]
    reaches = scales / np.sqrt(factors)
    spread = max(float(reaches.min() / reaches.max()), 1e-6)
    curvature = problem.typical_curvature * reaches.max() ** 2 / len(problems)
    highest, lowest = 100 * curvature, 1e-5 * curvature * spread**2
    if penalty.l1_ratio > 0:
        points = [each.start() for each in problems]
        if penalty.factors is not None or problem.has_offset or problem.traits.has_bounded_pull:
            # No gradient is over the typical slope, so this fits what is free and nothing else.
            largest = 10 * problem.typical_slope * (scales / factors).max() / penalty.l1_ratio
            fits = np.split(fitter.solve(penalty._with_strength(largest), None).point, len(points))
            points = [each.point_of(fit) for each, fit in zip(problems, fits, strict=True)]
        gradients = [
            each.evaluate(point).gradient.reshape(each.outputs, -1)[:, :-1]
            for each, point in zip(problems, points, strict=True)
        ]
        steepest = np.abs(np.vstack(gradients)).max(axis=0)[counts] * scales / factors
        if (vanishing := float(steepest.max()) / len(problems) / penalty.l1_ratio) > 0:
            depth = 1e-4 if problem.rows > problem.width else 1e-2
            # The rows on a kink may pull either way.
            room = 1.2 if problem.traits.pieces else 1 + 1e-9
            highest, lowest = vanishing * room, vanishing * penalty.l1_ratio * depth * spread
    return np.geomspace(highest, lowest, count)


def _fold(rows: Rows, fold: int, folds: int, is_training: bool) -> Rows:
    """Deals out the rows that count, class by class, in an order that is always the same."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(rows.shares()))
    if rows.loss._traits.has_labels:
        y = rows.targets()
        order = order[
            np.argsort((y.argmax(axis=1) if y.ndim > 1 else y.round())[order], kind="stable")
        ]
    counts = np.full(rows.matrix.rows, float(is_training))
    counts[order[fold::folds]] = not is_training
    return rows.reweighted(counts)


def _chosen(rows: Rows, indices: Any) -> Rows:
    try:
        return rows.reweighted(
            np.bincount(np.arange(rows.matrix.rows)[indices], minlength=rows.matrix.rows)
        )
    except IndexError as error:
        raise ValueError(f"cv must hold indices of rows: {error}") from None


def _splits(blocks: Blocks, cv: Any) -> Iterator[list[Blocks]]:
    """Training and validation rows. A fold only changes the weights, so X is never copied."""
    if isinstance(cv, numbers.Integral):
        if int(cv) < 2:
            raise ValueError(f"cv must be at least 2, not {cv}")
        parts: Any = (
            [blocks.derive(_fold, k, int(cv), x) for x in (True, False)] for k in range(int(cv))
        )
    elif isinstance(cv, str) or not isinstance(cv, Iterable):
        raise TypeError(f"cv must be None, a number, a splitter or pairs of indices, not {cv!r}")
    elif len(blocks.apply(Rows.mass)) > 1:
        raise ValueError("with several blocks of rows, cv must be a number of folds")
    else:
        parts = (
            [blocks.derive(_chosen, train), blocks.derive(_chosen, test)] for train, test in cv
        )
    for k, pair in enumerate(parts):
        if not all(part.total(Rows.mass) > 0 for part in pair):
            raise ValueError(f"fold {k} has no training or no validation rows of positive weight")
        yield pair


def _class_masses(rows: Rows) -> Array:
    y, shares = rows.targets(), rows.shares()
    if rows.outputs == 1:
        return np.array([shares @ (y < 1), shares @ (y > 0)])
    return shares @ y if y.ndim > 1 else np.bincount(y.astype(int), shares, rows.outputs)


def _of_classes(rows: Rows, is_known: Array) -> Rows:
    y = rows.targets()
    if y.ndim > 1:
        counts, y = y[:, ~is_known].sum(axis=1) == 0, y[:, is_known]
    else:
        counts, y = is_known[y.astype(int)], (is_known.cumsum() - 1).clip(0)[y.astype(int)]
    offset = None if rows.offset is None else rows.offset[is_known]
    return rows.reweighted(counts).changed(y=y, offset=offset, outputs=int(is_known.sum()))


def _folds(fitter: Fitter, cv: Any) -> Iterator[tuple[Fitter, Blocks]]:
    """A class that a fold never sees costs infinitely much at every strength, so it is left out."""
    has_hard_labels = fitter.loss._traits.has_labels and not getattr(
        fitter.loss, "label_smoothing", 0
    )
    for pair in _splits(fitter.blocks, cv):
        outputs = fitter.outputs
        if has_hard_labels and not (is_known := pair[0].total(_class_masses) > 0).all():
            if (outputs := int(is_known.sum())) < 2:
                continue
            pair = [part.derive(_of_classes, is_known) for part in pair]
            if not pair[1].total(Rows.mass) > 0:
                continue
        training, validation = map(normalised, pair)
        yield fitter.on(training, outputs), validation


def trace_path(
    fitter: Fitter, penalty: Penalty | None, strengths: Any, cv: Any
) -> tuple[Path, list[str]]:
    """Also gives the trouble of each fit that did not converge."""
    penalty = penalty or L2(1.0)
    if not isinstance(strengths, numbers.Integral):
        strengths = np.unique(
            domains.NON_NEGATIVE.parameters("strengths", strengths, "at least one strength")
        )[::-1]
    elif int(strengths) < 1:
        raise ValueError(f"strengths must be at least 1, or else a list, not {strengths}")
    else:
        strengths = default_strengths(fitter, penalty, int(strengths))
    penalties, troubles = [penalty._with_strength(strength) for strength in strengths], []

    def solutions(own: Fitter) -> Iterator[Solution]:
        start = None
        for each in penalties:
            solution = own.solve(each, start)
            start = solution.point
            if solution.trouble:
                troubles.append(f"at {each!r}: {solution.trouble}")
            yield solution

    def costs_of(own: Fitter, held_out: Blocks) -> Array:
        found = list(solutions(own))
        return np.column_stack([own.costs(part, found) for part in (own.blocks, held_out)])

    costs = np.array([] if cv is None else [costs_of(*fold) for fold in _folds(fitter, cv)])
    if cv is not None and len(costs) == 0:
        raise ValueError("cv holds no splits, or none with two classes to train on")
    whole = list(solutions(fitter))
    fits = list(map(fitter.fit_of, whole, penalties))
    if cv is None:
        costs = np.array([[[cost, np.nan] for cost in fitter.costs(fitter.blocks, whole)]])
    with np.errstate(all="ignore"):
        deviations = costs[..., 1] - costs[..., 1].mean(axis=0)
        stderr = np.sqrt((deviations**2).mean(axis=0) / np.float64(len(costs) - 1))
    train_cost, validation_cost = costs.mean(axis=0).T
    return Path(strengths, train_cost, validation_cost, stderr, fits), troubles
