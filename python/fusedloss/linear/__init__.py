"""Linear models: their objective, and solvers that reach its optimum."""

from fusedloss.linear.objective import LinearObjective
from fusedloss.linear.results import ConvergenceWarning, Fit, Path

__all__ = ["ConvergenceWarning", "Fit", "LinearObjective", "Path"]
