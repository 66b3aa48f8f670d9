"""Evaluation and linear models for Dask arrays and data frames, where their partitions are."""

from fusedloss.adapters.dask._evaluate import evaluate
from fusedloss.adapters.dask._linear import LinearObjective

__all__ = ["LinearObjective", "evaluate"]
