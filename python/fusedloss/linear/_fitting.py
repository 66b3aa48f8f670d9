"""From an objective to its fit: guards against awkward data, around the method that suits it."""

import functools

import numpy as np

from fusedloss._inputs import Array
from fusedloss._native.call import Fused
from fusedloss.linear import _methods
from fusedloss.linear._conditioning import in_sound_coordinates
from fusedloss.linear._outliers import beside_fitted_targets, beside_wild_rows, beside_wild_targets
from fusedloss.linear._problem import Limits, Problem, Solution, Solve
from fusedloss.linear._row_space import in_row_space
from fusedloss.linear.blocks import Blocks
from fusedloss.linear.definition import chained
from fusedloss.linear.results import Fit
from fusedloss.linear.rows import Rows
from fusedloss.penalties import Penalty

_MOST_NAMED = 10
# From the innermost.
_GUARDS = (
    in_sound_coordinates,
    in_row_space,
    beside_wild_rows,
    beside_wild_targets,
    beside_fitted_targets,
)


class Fitter:
    """The points of its solutions are parameters, with a row for each output."""

    def __init__(
        self, blocks: Blocks, loss: Fused, outputs: int, fit_intercept: bool, limits: Limits
    ) -> None:
        if reason := loss._traits.why_untrainable:
            raise ValueError(
                f"{loss!r} cannot be minimised: {reason}. Fit Hinge or Logistic instead"
            )
        self.blocks, self.loss, self.outputs = blocks, loss, outputs
        self._fit_intercept, self._limits = fit_intercept, limits

    def on(self, blocks: Blocks, outputs: int) -> "Fitter":
        return Fitter(blocks, self.loss, outputs, self._fit_intercept, self._limits)

    @functools.cached_property
    def problems(self) -> list[Problem]:
        """One, or else one for each quantile level, since those share nothing."""
        settings = self._fit_intercept, self._limits
        with np.errstate(all="ignore"):
            return [
                Problem(self.blocks.derive(Rows.with_loss, level, k), level, 1, *settings)
                for k, level in enumerate(self.loss._traits.levels)
            ] or [Problem(self.blocks, self.loss, self.outputs, *settings)]

    def costs(self, blocks: Blocks, solutions: list[Solution]) -> Array:
        means = blocks.total(Rows.costs, np.array([each.point for each in solutions]))
        function = self.loss._traits.of_mean
        return np.asarray(function.cost(means) if function else means)

    def solve(self, penalty: Penalty | None, start: Array | None) -> Solution:
        # The cost is the mean over the levels, so each on its own is penalised that much more.
        count = len(self.problems)
        strengths = np.zeros((2, self.problems[0].width - 1))
        if penalty:
            strengths += np.array([[penalty._l1], [penalty._l2]]) * count * penalty._multipliers
        problems = [problem.penalised(strengths) for problem in self.problems]
        solve: Solve = _methods.solve
        for guard in _GUARDS:
            solve = functools.partial(guard, solve)
        starts = [None] * count if start is None else np.split(start, count)
        with np.errstate(all="ignore"):
            parts = list(map(solve, problems, starts))
        parameters = np.vstack([part.point for part in parts])
        if self.loss._traits.classes:
            # Only differences between classes matter, so what no penalty fixes gets a mean of 0.
            free = np.append(problems[0].is_free, True)
            parameters[:, free] -= parameters[:, free].mean(axis=0)
        optimality = max(part.optimality for part in parts)
        troubles = [_explained(*pair) for pair in zip(parts, problems, strict=True)]
        trouble = next((f"{x} (optimality {optimality:.1e})" for x in troubles if x), "")
        return Solution(parameters, optimality, sum(part.iterations for part in parts), trouble)

    def fit_of(self, solution: Solution, penalty: Penalty | None) -> Fit:
        parameters = solution.point + 0.0  # which turns -0 into 0
        coef, intercept = parameters[:, :-1].copy(), parameters[:, -1].copy()
        value = chained(self.loss, *self.blocks.total(Rows.cost, parameters, False))[0]
        value += penalty(coef) if penalty else 0
        fit = Fit(
            coef, intercept, value, not solution.trouble, solution.optimality, solution.iterations
        )
        return (
            fit if self.outputs > 1 else fit._replace(coef=coef[0], intercept=float(intercept[0]))
        )


def _explained(solution: Solution, problem: Problem) -> str:
    if solution.runaway is None:
        return solution.trouble
    moves = problem.point_of(solution.runaway).reshape(problem.outputs, -1)
    sizes = np.ptp(moves, axis=0) if problem.outputs > 1 else np.abs(moves[0])
    columns = np.flatnonzero(sizes[:-1] > 1e-3 * sizes.max())
    if len(columns) == 0:
        return f"{solution.trouble}. The intercept runs away"
    fastest = np.sort(columns[np.argsort(-sizes[columns])[:_MOST_NAMED]]).tolist()
    others = f" and {len(columns) - _MOST_NAMED} more" * (len(columns) > _MOST_NAMED)
    return f"{solution.trouble}. The columns that run away are {fastest}{others}"
