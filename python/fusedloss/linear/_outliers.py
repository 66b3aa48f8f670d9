"""One wild number can set the scale by which a solver judges the rest, and so end a fit early.

Each guard solves a tamer problem, and takes its answer only where that is provably the same.
"""

from typing import NamedTuple

import numpy as np

from fusedloss._inputs import Array
from fusedloss._inputs.features import is_sparse
from fusedloss.linear._matrix import Matrix
from fusedloss.linear._problem import Problem, Solution, Solve, pooled
from fusedloss.linear.blocks import Blocks
from fusedloss.linear.rows import Rows, normalised

_SAMPLE, _WILD, _DWARFED = 512, 1e3, 1e-6


def _net_targets(rows: Rows) -> Array:
    net = rows.net_targets()
    return net if rows.weight is None else net[rows.weight > 0]


def _sampled_targets(rows: Rows) -> Array:
    net = _net_targets(rows)
    return net[:: 1 + len(net) // _SAMPLE]


def _distances(rows: Rows, middle: float) -> tuple[float, float]:
    """The least that is not 0, and the largest."""
    distances = np.abs(_net_targets(rows) - middle)
    return distances.min(initial=np.inf, where=distances > 0), distances.max(initial=0)


def _clipped(rows: Rows, middle: float, reach: float) -> Rows:
    centre = middle + (0 if rows.offset is None else rows.offset[0])
    return rows.changed(y=rows.targets().clip(centre - reach, centre + reach))


def _pull_alike(rows: Rows, parameters: Array, middle: float, reach: float) -> bool:
    own, tame = (x.slopes(parameters) for x in (rows, _clipped(rows, middle, reach)))
    return bool((np.abs(own - tame) <= 1e-7 * np.abs(own)).all())


def beside_wild_targets(solve: Solve, problem: Problem, start: Array | None) -> Solution:
    """Where a loss straightens, a far target pulls no harder than one that is brought nearer."""
    if problem.traits.is_convex and problem.traits.has_bounded_pull:
        sample = np.sort(np.concatenate(problem.blocks.apply(_sampled_targets)))
        middle = sample[len(sample) // 2]
        distances = np.unique(np.abs(sample - middle))
        least, largest = np.transpose(problem.blocks.apply(_distances, middle))
        reach = _WILD * max(distances[(len(distances) - 1) // 2], least.min())
        while 2 * reach < largest.max():
            solution = solve(problem.on(problem.blocks.derive(_clipped, middle, reach)), start)
            if all(problem.blocks.apply(_pull_alike, solution.point, middle, reach / 2)):
                return solution
            reach *= _WILD
    return solve(problem, start)


def _less(rows: Rows, parameters: Array) -> Rows:
    return rows.changed(y=rows.targets() - rows.scores(parameters)[0], offset=None)


def beside_fitted_targets(solve: Solve, problem: Problem, start: Array | None) -> Solution:
    """A sentinel in both X and y pins a coefficient, whose part is then taken out of y."""
    best, traits = solve(problem, start), problem.traits
    if not (traits.is_of_residuals and (best.trouble or traits.pieces)):
        return best
    value, first_value = problem.value_at(best.point), problem.evaluate(problem.start()).value
    if not 1e-14 * first_value < value < 1e-4 * first_value:
        return best
    sizes = np.abs(problem.point_of(best.point))[:-1]
    is_pinned = sizes > 1e-3 * sizes.max()
    part = best.point * np.append(is_pinned, True)
    rest = problem.on(problem.blocks.derive(_less, part), problem.penalty * ~is_pinned)
    other = beside_wild_targets(solve, rest, None)
    # Its penalty was left out, which is sound only if it hardly moved.
    moves = np.abs(other.point[0, :-1]) * is_pinned
    change = moves @ (problem.penalty[0] + problem.penalty[1] * (np.abs(part[0, :-1]) + moves))
    if other.trouble or change > problem.limits.tol * value:
        return best
    return other._replace(point=part + other.point, iterations=best.iterations + other.iterations)


def _pulls(rows: Rows, parameters: Array, least_slope: float) -> Array:
    slopes = np.abs(rows.slopes(parameters)).max(axis=0)
    return np.asarray(~(slopes <= least_slope * rows.shares()))


def _pulling(rows: Rows, parameters: Array, least_slope: float) -> Rows:
    return rows.reweighted(_pulls(rows, parameters, least_slope))


def _idle(rows: Rows) -> int:
    return int((rows.shares() == 0).sum())


def _thinned(rows: Rows) -> Rows:
    some = slice(None, None, 1 + rows.matrix.rows // (4 * _SAMPLE))
    return rows.with_matrix(Matrix(rows.matrix.features[some])).changed(
        y=rows.y[some],
        weight=None if rows.weight is None else rows.weight[some].copy(),
        offset=None if rows.offset is None else rows.offset[:, some],
    )


def _spread(problem: Problem, blocks: Blocks) -> tuple[Array, Array, Array]:
    """Each column's mean and sum of squares in these rows, and that as a share of the problem's."""
    parts = blocks.apply(Rows.moments)
    if not (share := sum(part.share for part in parts)) > 0:
        return problem.mean, 0 * problem.mean, 0 * problem.mean
    mean, variance = pooled(parts)
    return mean, share * variance, share * variance * problem.inverse_scale[:-1] ** 2


class _Relaxed(NamedTuple):
    rows: Rows
    is_dropped: Array

    def kept(self) -> Rows:
        return self.rows.reweighted(~self.is_dropped)

    def dropped(self) -> int:
        return int(self.is_dropped.sum())

    def less_pulling(self, parameters: Array, least_slope: float) -> "_Relaxed":
        pulls = _pulls(self.rows, parameters, least_slope)
        return _Relaxed(self.rows, self.is_dropped & ~pulls)


def _without_wild(rows: Rows, columns: Array, mean: Array, squares: Array) -> _Relaxed:
    is_wild, shares = np.zeros(rows.matrix.rows, bool), rows.shares()
    part = rows.matrix.features[:, columns]
    part = part.tocsc() if is_sparse(part) else part
    for k, j in enumerate(columns):
        column = part[:, [k]].toarray()[:, 0] if is_sparse(part) else part[:, k]
        is_wild |= shares * (column - mean[j]) ** 2 > 10 * squares[j]
    return _Relaxed(rows, is_wild)


def beside_wild_rows(solve: Solve, problem: Problem, start: Array | None) -> Solution:
    """A row that is fitted with room to spare may still dwarf a column, and hide its gradient.

    Such rows are dropped. Those that then pull come back, and the others were never needed.
    """
    best, blocks, slope = solve(problem, start), problem.blocks, problem.typical_slope
    if problem.traits.is_of_residuals:
        return best
    # Stretching the scores a little takes a row that rests on a hinge past it.
    test = 1.001 * best.point, 1e-3 * slope
    if problem.is_dense and problem.rows > 16 * _SAMPLE:
        # What a sample of the rows keeps of a column, all of them keep.
        left = _spread(problem, blocks.derive(_thinned).derive(_pulling, *test))[2]
        if ((left >= _DWARFED) | (problem.inverse_scale[:-1] == 0)).all():
            return best
    if not (pulling := blocks.derive(_pulling, *test)).total(_idle):
        return best
    mean, squares, left = _spread(problem, pulling)
    if len(columns := np.flatnonzero((left > 0) & (left < _DWARFED))) == 0:
        return best
    relaxed = blocks.derive(_without_wild, columns, mean, squares)
    dropped = wild = relaxed.total(_Relaxed.dropped)
    has_optimum = False
    while dropped:
        kept = relaxed.derive(_Relaxed.kept)
        other = solve(
            problem.on(normalised(kept), problem.penalty / float(kept.total(Rows.mass))), None
        )
        has_optimum |= not other.trouble
        relaxed = relaxed.derive(_Relaxed.less_pulling, other.point, 1e-30 * slope)
        before, dropped = dropped, relaxed.total(_Relaxed.dropped)
        if dropped == before:
            best = other._replace(iterations=best.iterations + other.iterations)
            break
    if dropped == wild:
        return best
    if problem.outputs > 2:  # a row may then hold some classes and free others
        trouble = f"a few cells dwarf the rest of columns {columns[:10].tolist()}: mend them"
        return best._replace(trouble=trouble, runaway=None)
    # The slide of a wild row towards its place looks like one towards infinity.
    return (
        best._replace(trouble="", runaway=None)
        if has_optimum and best.runaway is not None
        else best
    )
