"""A path of penalty strengths, each fit starting from the last, with cross-validation."""

import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from fusedloss._inputs import Array, domains
from fusedloss.linear._fitting import Fitter
from fusedloss.linear._problem import Problem, Solution
from fusedloss.linear.blocks import Blocks
from fusedloss.linear.results import Path
from fusedloss.linear.rows import Rows, normalised
from fusedloss.penalties import L2, Penalty


def default_strengths(problems: list[Problem], penalty: Penalty, count: int) -> Array:
    """From where the coefficients all but vanish, to where the penalty barely touches any."""
    problem = problems[0]
    scales = 1 / problem.inverse_scale[:-1][problem.inverse_scale[:-1] > 0]
    if len(scales) == 0:
        return np.geomspace(1, 1e-3, count)
    spread = max(float(scales.min() / scales.max()), 1e-6)
    curvature = problem.typical_curvature * scales.max() ** 2 / len(problems)
    highest, lowest = 100 * curvature, 1e-5 * curvature * spread**2
    if penalty.l1_ratio > 0:
        gradients = [
            each.evaluate(each.start()).gradient.reshape(each.outputs, -1)[:, :-1]
            for each in problems
        ]
        steepest = np.abs(np.vstack(gradients)).max(axis=0)[problem.inverse_scale[:-1] > 0] * scales
        if (vanishing := float(steepest.max()) / len(problems) / penalty.l1_ratio) > 0:
            depth = 1e-4 if problem.rows > problem.width else 1e-2
            highest, lowest = vanishing * (1 + 1e-9), vanishing * penalty.l1_ratio * depth * spread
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
    elif len(blocks.apply(Rows.mass)) > 1:
        raise ValueError("with several blocks of rows, cv must be a number of folds")
    else:
        parts = (
            [blocks.derive(_chosen, train), blocks.derive(_chosen, test)] for train, test in cv
        )
    for k, pair in enumerate(parts):
        if not all(part.total(Rows.mass) > 0 for part in pair):
            raise ValueError(f"fold {k} has no training or no validation rows of positive weight")
        yield [normalised(part) for part in pair]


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
        strengths = default_strengths(fitter.problems, penalty, int(strengths))
    penalties, troubles = [penalty._with_strength(strength) for strength in strengths], []

    def solutions(own: Fitter) -> Iterator[Solution]:
        start = None
        for each in penalties:
            solution = own.solve(each, start)
            start = solution.point
            if solution.trouble:
                troubles.append(f"at {each!r}: {solution.trouble}")
            yield solution

    costs = np.array(
        [
            [
                [fitter.cost(part, solution.point) for part in pair]
                for solution in solutions(fitter.on(pair[0]))
            ]
            for pair in _splits(fitter.blocks, cv)
        ]
    )
    if len(costs) == 0:
        raise ValueError("cv holds no splits")
    fits = list(map(fitter.fit_of, solutions(fitter), penalties))
    with np.errstate(all="ignore"):
        deviations = costs[..., 1] - costs[..., 1].mean(axis=0)
        stderr = np.sqrt((deviations**2).mean(axis=0) / np.float64(len(costs) - 1))
    train_cost, validation_cost = costs.mean(axis=0).T
    return Path(strengths, train_cost, validation_cost, stderr, fits), troubles
